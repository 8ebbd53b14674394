//! `simulate` with nuisance parameters, on models whose coverage is known.

use fidcheck::{Builtin, Quantity, Settings, SimulateOptions};
use itertools::Itertools;

use crate::{Shell, open, open_with, settings};

/// In a location and scale family the equation's own distribution is exact for both, and for every quantile.
#[test]
fn location_and_scale_families_are_covered_exactly() {
    for (law, a, b, n) in
        [("logistic(a, b)", 1e6, 1e-3, 5), ("cauchy(a, b)", 0.0, 1e20, 12), ("uniform(a, a + b)", -3.0, 2.0, 4)]
    {
        let text = format!(
            "parameter = {{ a = [-inf, inf], b = [0, inf] }}\nmodel.law.x = '{law}'\ninterest.q = 'a + 2 * b'\n\
             candidate.own = {{}}\nstudy = {{ at = {{ a = [{a:e}], b = [{b:e}] }}, n = [{n}] }}"
        );
        let report =
            open(&text, &[], "").simulate(&SimulateOptions { reps: 1500, ..SimulateOptions::default() }).unwrap();
        let rows: Vec<_> = report.rows(Quantity::OneSided, Some("own")).collect();
        assert_eq!(rows.len(), 5, "{report}");
        for row in rows {
            let level = row.level.unwrap();
            assert!(
                (row.value.unwrap() - level).abs() < 4.0 * (level * (1.0 - level) / 1500.0).sqrt(),
                "{law}: {row:?}"
            );
        }
    }
}

#[test]
fn shards_threads_and_a_checkpoint_change_no_figure() {
    let (shell, study) = (Shell::new(), "simulate lognormal-mean --interest mu,sigma --set sigma=1 --n 8 --reps 5000");
    let whole = shell.run(0, &format!("{study} --format csv"));
    for shard in 1..=2 {
        shell.run(0, &format!("{study} --threads 1 --shard {shard}/2 -o {shard}.json"));
    }
    assert_eq!(shell.run(0, "merge 1.json 2.json --format csv"), whole);
    for _ in 0..2 {
        assert!(shell.run(0, &format!("{study} --format csv --checkpoint saved")).starts_with(&whole));
    }
    shell.run(2, &format!("{} --checkpoint saved", study.replace("mu,sigma", "sigma")));
    shell.run(0, &format!("{} --shard 2/2 -o other.json", study.replace("sigma=1", "sigma=2")));
    shell.run(2, "merge 1.json other.json");
}

#[test]
fn a_sample_too_small_for_the_parameters_is_refused() {
    assert!(Shell::new().run(2, "simulate weibull --n 1").contains("fewer numbers than the 2 parameters"));
}

#[test]
fn combinations_outside_the_parameter_space_are_named() {
    let text = "parameter = { a = [-inf, inf], b = [-inf, inf] }\nmodel.law.x = 'normal(a, b - a)'\ncandidate.flat.prior = '1'\n\
        study.at = { a = [0, 2], b = [1, 3] }";
    let report = open(text, &[], "").derive(2).unwrap();
    assert_eq!(report.inputs.points, [[0.0, 1.0], [0.0, 3.0], [2.0, 3.0]]);
    assert!(report.notes.iter().any(|note| note.contains("a = 2, b = 1 lies outside")), "{report}");
}

#[test]
fn a_step_by_step_study_pairs_its_lists_in_their_order() {
    let text = Builtin::named("multinomial").unwrap().text;
    let text = text.replace("[0.2]", "[0.6, 0.2, 0.4]").replace("[0.5]", "[0.3, 0.7, 0.35]");
    let report = open(&text, &[], "normal").simulate(&SimulateOptions { reps: 64, ..Default::default() }).unwrap();
    let points = report.results.iter().map(|row| [row.point["p1"], row.point["p2"]]).dedup().take(3).collect_vec();
    assert_eq!(points, [[0.6, 0.3], [0.2, 0.7], [0.4, 0.35]]);
}

#[test]
fn a_mean_length_that_a_few_replicates_make_is_null() {
    let options = SimulateOptions { reps: 500, ..SimulateOptions::default() };
    let settings = Settings { sizes: vec![5], ..settings(&[], "sufficient") };
    let report = open_with("lognormal-mean", &settings).simulate(&options).unwrap();
    let has_value = |sigma: f64| {
        let rows = report.rows(Quantity::Length, Some("sufficient")).filter(|row| row.point["sigma"] == sigma);
        rows.map(|row| row.value.is_some()).collect_vec()
    };
    assert_eq!([has_value(0.5), has_value(1.5)], [[true; 2], [false; 2]]);
}
