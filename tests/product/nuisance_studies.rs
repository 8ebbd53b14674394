//! `simulate` with nuisance parameters, on models whose coverage is known.

use fidcheck::{Quantity, SimulateOptions};

use crate::{Shell, open};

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
