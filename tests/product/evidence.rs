//! The numeric layer as a witness: it confirms right formulas, refutes wrong ones, and states honest errors.

use approx::assert_abs_diff_eq;
use fidcheck::{
    Builtin, CheckOptions, Measure, Quantity, Report, Route, Settings, SimulateOptions, Status, Verdict, builtins,
};

use crate::{at_level, open, open_with, settings, value};

fn verdict(report: &Report, quantity: Quantity, candidate: &str) -> Verdict {
    report.rows(quantity, Some(candidate)).next().unwrap().verdict.unwrap()
}

#[test]
fn every_built_in_with_one_parameter_agrees_to_third_order() {
    for builtin in builtins().filter(|builtin| {
        !builtin.text.contains("method =") && !["uniform-square", "gamma-weights", "clayton"].contains(&builtin.name)
    }) {
        let at = open(builtin.name, &[], "").derive(2).unwrap().inputs.at;
        if at.len() > 1 {
            continue;
        }
        let report = open(builtin.name, &[at[0][0]], "")
            .check(&CheckOptions { order: 3, precision: 0.05, ..CheckOptions::default() })
            .unwrap();
        assert_eq!(report.status, Status::Done, "{report}");
        assert!(report.notes.iter().all(|note| !note.contains("no independent witness")), "{report}");
    }
}

/// Its third order takes minutes.
#[test]
fn the_copula_agrees_to_second_order() {
    let report = open("clayton", &[], "").check(&CheckOptions { precision: 0.02, ..CheckOptions::default() }).unwrap();
    assert_eq!(report.status, Status::Done, "{report}");
    assert_eq!(verdict(&report, Quantity::Delta2Published, "simple"), Verdict::Disagree);
}

/// The sweep above is too coarse for a small mistake. Here one of a twentieth would show, on both routes.
#[test]
fn third_order_terms_are_pinned_down() {
    let cases = [
        ("correlation", 0.5, "sufficient,matched,matched_l2,matched_repaired,jeffreys"),
        ("scaled-normal", 0.5, "sufficient"),
        ("exponential-scale", 2.0, "flat"),
        ("autoregressive-pairs", 0.5, "simple"),
    ];
    for (name, at, candidates) in cases {
        let options = CheckOptions { order: 3, precision: 0.002, ..CheckOptions::default() };
        let report = open(name, &[at], candidates).check(&options).unwrap();
        for (candidate, term) in
            candidates.split(',').flat_map(|own| [(own, Quantity::Delta3a), (own, Quantity::Delta3b)])
        {
            let row = report.rows(term, Some(candidate)).next().unwrap();
            assert!(row.could_hide.is_some_and(|hidden| hidden < row.derived.unwrap().abs() / 20.0), "{row:?}");
        }
    }
}

#[test]
fn models_that_no_code_was_written_for_agree() {
    for entry in std::fs::read_dir("tests/models").unwrap() {
        let report = open(entry.unwrap().path().to_str().unwrap(), &[], "").check(&CheckOptions::default()).unwrap();
        assert_eq!(report.status, Status::Done, "{report}");
        assert!(report.results.iter().any(|row| row.verdict == Some(Verdict::Agree)));
    }
}

#[test]
fn the_published_formula_is_refuted_on_both_routes_without_failing_the_run() {
    let report = open("correlation", &[0.5], "simple,matched").check(&CheckOptions::default()).unwrap();
    assert_eq!(report.status, Status::Done);
    for (candidate, route) in [("simple", Route::Simulated), ("matched", Route::Exact)] {
        assert_eq!(verdict(&report, Quantity::Delta2Published, candidate), Verdict::Disagree);
        assert_eq!(verdict(&report, Quantity::Delta2, candidate), Verdict::Agree);
        assert_eq!(report.rows(Quantity::Delta2, Some(candidate)).next().unwrap().route, Some(route));
    }
}

#[test]
fn a_flipped_sign_is_refuted_by_the_measurement() {
    let text = Builtin::named("correlation").unwrap().text.to_string()
        + "[candidate.flipped]\nexpect.delta1 = 'rho * (1 - rho^2) / (1 + rho^2)^1.5'";
    let report = open(&text, &[0.5], "flipped").check(&CheckOptions::default()).unwrap();
    assert_eq!(
        (verdict(&report, Quantity::ExpectDelta1, "flipped"), report.status),
        (Verdict::Disagree, Status::Refuted)
    );
}

#[test]
fn a_spent_budget_is_inconclusive() {
    let report = open("correlation", &[0.5], "simple")
        .check(&CheckOptions { precision: 1e-5, reps: Some(20_000), ..CheckOptions::default() })
        .unwrap();
    assert_eq!(report.status, Status::Inconclusive);
    assert!(report.notes.iter().any(|note| note.contains("allow more `reps`")), "{report}");
}

#[test]
fn measurements_scatter_as_their_errors_say() {
    let derivation = open("scaled-normal", &[0.5], "simple");
    let reports: Vec<Report> =
        (1..=30).map(|seed| derivation.check(&CheckOptions { seed, ..CheckOptions::default() }).unwrap()).collect();
    for term in [Quantity::Delta1, Quantity::Delta2] {
        let rows: Vec<_> = reports.iter().flat_map(|report| report.rows(term, Some("simple"))).collect();
        assert_eq!(rows.len(), 30);
        let scatter = (rows
            .iter()
            .map(|row| ((row.value.unwrap() - row.derived.unwrap()) / row.error.unwrap()).powi(2))
            .sum::<f64>()
            / 30.0)
            .sqrt();
        assert!((0.2..1.4).contains(&scatter), "{term:?} scatters by {scatter} of its error");
    }
}

#[test]
fn integration_gives_the_coverage_of_a_gamma_pivot() {
    let derivation = open_with("exponential-scale", &Settings { sizes: vec![3], ..settings(&[2.0], "") });
    let report = derivation.simulate(&SimulateOptions { exact: true, ..SimulateOptions::default() }).unwrap();
    // Under a flat prior, H ≤ 1/2 where a gamma(3) exceeds the median m of a gamma(2).
    let m = 1.678_346_990_016_661f64;
    assert_abs_diff_eq!(
        at_level(&report, Quantity::OneSided, "flat", 0.5),
        (-m).exp() * (1.0 + m + m * m / 2.0),
        epsilon = 1e-7
    );
    assert_abs_diff_eq!(at_level(&report, Quantity::TwoSided, "sufficient", 0.9), 0.9, epsilon = 1e-7);
}

#[test]
fn integration_and_sampling_agree_on_every_figure() {
    for (name, at, candidates, n) in [
        ("correlation", 0.5, "matched,jeffreys_repaired", 3),
        ("scaled-normal", 0.5, "matched", 4),
        ("binomial", 0.1, "", 1),
    ] {
        let derivation = open_with(name, &Settings { sizes: vec![n], ..settings(&[at], candidates) });
        let [exact, sampled] = [true, false].map(|exact| {
            derivation.simulate(&SimulateOptions { exact, reps: 400_000, ..SimulateOptions::default() }).unwrap()
        });
        assert!(exact.results.len() >= 11 && exact.results.len() == sampled.results.len());
        for (exact, sampled) in exact.results.iter().zip(&sampled.results) {
            assert_eq!(
                (exact.quantity, &exact.candidate, exact.level),
                (sampled.quantity, &sampled.candidate, sampled.level)
            );
            assert!(
                (exact.value.unwrap() - sampled.value.unwrap()).abs() <= 4.5 * sampled.error.unwrap(),
                "{exact:?} against {sampled:?}"
            );
            let is_coverage = matches!(exact.quantity, Quantity::OneSided | Quantity::TwoSided);
            assert!(!is_coverage || exact.error.unwrap() < 1e-6, "{exact:?}");
        }
    }
}

#[test]
fn replicates_with_no_answer_are_counted() {
    let derivation = open_with("exponential-scale", &Settings { sizes: vec![1], ..settings(&[1.0], "simple,flat") });
    let report = derivation
        .simulate(&SimulateOptions { reps: 500, measure: vec![Measure::Coverage], ..SimulateOptions::default() })
        .unwrap();
    assert_eq!(
        [value(&report, Quantity::Failures, "flat"), value(&report, Quantity::Failures, "simple")],
        [500.0, 0.0]
    );
    let row = report.rows(Quantity::OneSided, Some("flat")).next().unwrap();
    assert!(row.value.is_none() && row.reason.as_ref().unwrap().contains("improper"), "{row:?}");
    assert_eq!(report.status, Status::Inconclusive);
}

/// The cells are from Tables 1 to 8 of Pal Majumder and Hannig.
#[test]
fn a_sample_of_the_printed_tables_is_reproduced() {
    const REPLICATES: f64 = 20_000.0;
    const PRINTED_FROM: f64 = 5000.0;
    let cells: Vec<_> = csv::Reader::from_path("tests/data/printed-cells.csv").unwrap().deserialize().collect();
    assert_eq!(cells.len(), 64);
    for cell in cells {
        let (_, model, theta, n, candidate, quantity, level, printed): (
            u8,
            String,
            f64,
            usize,
            String,
            Quantity,
            Option<f64>,
            f64,
        ) = cell.unwrap();
        let derivation = open_with(&model, &Settings { sizes: vec![n], ..settings(&[theta], &candidate) });
        let report =
            derivation.simulate(&SimulateOptions { reps: REPLICATES as u64, ..SimulateOptions::default() }).unwrap();
        let row = report.rows(quantity, Some(&candidate)).find(|row| row.level == level).unwrap();
        assert!(
            (row.value.unwrap() - printed).abs() <= 4.5 * row.error.unwrap() * (1.0 + REPLICATES / PRINTED_FROM).sqrt(),
            "{row:?} was printed as {printed}"
        );
    }
}
