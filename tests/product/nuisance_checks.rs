//! `check` and exact coverage with nuisance parameters. The reference values are from quadrature done apart from the product.

use approx::assert_abs_diff_eq;
use fidcheck::{
    Builtin, CheckOptions, Derivation, Measure, Quantity, Record, Report, Route, Settings, SimulateOptions, Status,
    Verdict,
};

use crate::{at_level, open, open_with, settings};

/// With one later parameter set, if `set` is "name=value".
fn open_at(source: &str, set: &str, candidates: &str, sizes: &[usize]) -> Derivation {
    let set = set.split_once('=').map(|(name, value)| (name.into(), value.into())).into_iter().collect();
    open_with(source, &Settings { set, sizes: sizes.to_vec(), ..settings(&[], candidates) })
}

fn check(source: &str, set: &str, candidates: &str) -> Report {
    open_at(source, set, candidates, &[]).check(&CheckOptions::default()).unwrap()
}

fn row<'a>(report: &'a Report, quantity: Quantity, candidate: &'a str) -> &'a Record {
    report.rows(quantity, Some(candidate)).next().unwrap()
}

#[test]
fn built_ins_agree_with_their_known_terms() {
    let cases = [
        ("lognormal-mean", "sigma=1.5", "simple", Route::Exact, [0.242_115_6, -0.161_205]),
        ("behrens-fisher", "t=2", "simple", Route::Simulated, [0.0, 0.32]),
        ("common-mean", "t=2", "raw", Route::Simulated, [0.0, -0.07]),
        ("birnbaum-saunders", "shape=1", "minors", Route::Simulated, [0.224765, -0.052125]),
        ("gamma", "", "logged", Route::Simulated, [0.165204, -0.077051]),
        ("weibull", "", "simple", Route::Simulated, [0.0, 0.0]),
        ("bivariate-normal", "", "jeffreys", Route::Simulated, [0.5, -1.0]),
    ];
    for (name, set, candidate, route, terms) in cases {
        let report = check(name, set, candidate);
        assert_eq!(report.status, Status::Done, "{report}");
        assert!(report.notes.iter().all(|note| !note.contains("no independent witness")), "{report}");
        for (quantity, right) in [Quantity::Delta1, Quantity::Delta2].into_iter().zip(terms) {
            let row = row(&report, quantity, candidate);
            assert_eq!((row.verdict, row.route), (Some(Verdict::Agree), Some(route)), "{row:?}");
            assert!((row.value.unwrap() - right).abs() < 4.5 * row.error.unwrap() + 1e-6, "{row:?}");
        }
    }
}

/// Four statistics are integrated over, and the raw data are simulated.
#[test]
fn the_formula_for_priors_is_refuted_for_an_equation_on_both_routes() {
    let wrong = "\nexpect.delta2 = '-1/4 - 2*s^2*t^2/(s^2 + t^2)^2'";
    for (candidate, route) in [("sufficient", Route::Exact), ("raw", Route::Simulated)] {
        let heading = format!("[candidate.{candidate}]");
        let text = Builtin::named("common-mean").unwrap().text.replace(&heading, &(heading.clone() + wrong));
        let report = check(&text, "t=2", candidate);
        let [expected, derived] = [Quantity::ExpectDelta2, Quantity::Delta2].map(|own| row(&report, own, candidate));
        assert_eq!((expected.verdict, expected.route), (Some(Verdict::Disagree), Some(route)), "{report}");
        assert_eq!((derived.verdict, report.status), (Some(Verdict::Agree), Status::Refuted), "{report}");
    }
}

#[test]
fn measurements_with_a_nuisance_parameter_scatter_as_their_errors_say() {
    const SEEDS: u64 = 12;
    let derivation = open_at("birnbaum-saunders", "shape=1", "gram", &[]);
    let check = |seed: u64| derivation.check(&CheckOptions { seed, precision: 0.03, ..CheckOptions::default() });
    let reports: Vec<Report> = (1..=SEEDS).map(|seed| check(seed).unwrap()).collect();
    for (term, right) in [(Quantity::Delta1, 0.341_850_2), (Quantity::Delta2, -0.064_004_9)] {
        let rows = reports.iter().map(|report| row(report, term, "gram"));
        let squares: f64 = rows.map(|row| ((row.value.unwrap() - right) / row.error.unwrap()).powi(2)).sum();
        let scatter = (squares / SEEDS as f64).sqrt();
        assert!((0.3..1.4).contains(&scatter), "{term:?} scatters by {scatter} of its error");
    }
}

#[test]
fn the_coverage_of_the_lognormal_mean_is_integrated() {
    let options = SimulateOptions { exact: true, measure: vec![Measure::Coverage], ..Default::default() };
    let report = open_at("lognormal-mean", "sigma=1.5", "sufficient", &[10]).simulate(&options).unwrap();
    for (level, right) in [(0.05, 0.061_924), (0.5, 0.531_476), (0.95, 0.955_714)] {
        assert_abs_diff_eq!(at_level(&report, Quantity::OneSided, "sufficient", level), right, epsilon = 1e-5);
    }
}

const NORMAL: &str = "parameter = { mu = [-inf, inf], sigma = [0, inf] }
interest = { upper = 'mu + 2 * sigma', precision = '1 / sigma^2' }
model.law.x = 'normal(mu, sigma)'
statistics = { m = 'mean(x)', s = 'sd(x)' }
study.at = { mu = [1], sigma = [2] }
candidate.flat.prior = '1'
[candidate.pivot]
noise = { z = 'normal(0, 1)', u = 'chisq(n - 1)' }
data = { m = 'mu + sigma * z / sqrt(n)', s = 'sigma * sqrt(u / (n - 1))' }";

#[test]
fn each_interest_has_its_own_exact_figures() {
    let options = SimulateOptions { exact: true, levels: vec![0.05, 0.5], ..SimulateOptions::default() };
    let report = open_at(NORMAL, "", "", &[6]).simulate(&options).unwrap();
    let figure = |quantity: Quantity, candidate: &str, interest: &str, level: f64| {
        let is_wanted = |row: &&Record| row.parameter.as_deref() == Some(interest) && row.level == Some(level);
        report.rows(quantity, Some(candidate)).find(is_wanted).unwrap().value.unwrap()
    };
    for interest in ["upper", "precision"] {
        assert_abs_diff_eq!(figure(Quantity::OneSided, "pivot", interest, 0.05), 0.05, epsilon = 1e-6);
    }
    // The chance that a χ² on 5 degrees is below the median of one on 4, and the mean of (q95 − q05)/(4χ²) on 5.
    assert_abs_diff_eq!(figure(Quantity::OneSided, "flat", "precision", 0.5), 0.35482633, epsilon = 1e-6);
    assert_abs_diff_eq!(figure(Quantity::Length, "pivot", "precision", 0.9), 0.827085, epsilon = 1e-4);
}

#[test]
fn rows_name_the_interest_and_the_whole_point() {
    let report = check(NORMAL, "", "flat");
    let rows: Vec<_> = report.rows(Quantity::Delta1, Some("flat")).collect();
    let named: Vec<_> = rows.iter().map(|row| (row.parameter.as_deref().unwrap(), row.theta.unwrap())).collect();
    assert_eq!(named, [("upper", 5.0), ("precision", 0.25)]);
    for row in rows {
        assert_eq!((row.point["mu"], row.point["sigma"], row.verdict), (1.0, 2.0, Some(Verdict::Agree)));
    }
}

#[test]
fn one_parameter_may_have_a_falling_interest() {
    let text = "parameter.rate = [0, inf]\ninterest.life = '1 / rate'\nmodel.law.x = 'exponential(rate)'\ncandidate.flat.prior = '1'";
    let report = open(text, &[2.0], "").check(&CheckOptions::default()).unwrap();
    assert_eq!(report.status, Status::Done, "{report}");
    assert_abs_diff_eq!(row(&report, Quantity::Delta1, "flat").value.unwrap(), -1.0, epsilon = 0.01);
}

#[test]
fn what_holds_a_check_back_is_named_with_the_interest_and_the_point() {
    let near_end = "parameter = { mu = [-inf, inf], tau = [0, inf] }
        interest.total = 'mu + tau'
        model.law.x = 'normal(mu, sqrt(1 + tau))'
        candidate.flat.prior = '1'
        study.at = { mu = [0], tau = [0.002] }";
    let near_pole = "parameter = { a = [-inf, inf], b = [-inf, inf] }
        interest.ratio = 'a / b'
        model.law = { x = 'normal(a, 1)', y = 'normal(b, 1)' }
        candidate.flat.prior = '1'
        study.at = { a = [1], b = [0.001] }";
    let minors = Builtin::named("common-mean").unwrap().text.replace("norm = \"l2\"", "");
    let few = CheckOptions { reps: Some(200), ..CheckOptions::default() };
    let cases = [
        (check(near_end, "", ""), "`flat` on `total` at mu = 0, tau = 0.002", "an end of the range of `tau`"),
        (
            open(near_pole, &[], "").check(&few).unwrap(),
            "`flat` on `ratio` at a = 1, b = 0.001",
            "a pole or a kink of the interest",
        ),
        (check(&minors, "t=2", "raw"), "`raw` on `mu` at mu = 0, s = 1, t = 2", "use norm = \"l2\""),
    ];
    for (report, place, cause) in cases {
        assert_eq!(report.status, Status::Inconclusive, "{report}");
        assert!(report.notes.iter().any(|note| note.contains(place) && note.contains(cause)), "{report}");
    }
}
