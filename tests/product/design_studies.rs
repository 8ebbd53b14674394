//! Covariates and censoring in the numeric layer, on models whose coverage or distribution is known.

use approx::assert_abs_diff_eq;
use fidcheck::{CheckOptions, Measure, Quantity, Report, Settings, SimulateOptions, Status, Verdict};

use crate::{Shell, open, open_with, try_fit, value};

const STOPPED: &str = "parameter.theta = [0, inf]\nmodel.law.time = 'exponential(1 / theta)'\n\
    model.censor.time = { above = 2, observed = 'status' }\ncandidate.own = {}\nstudy.at.theta = [2]";

fn coverage(text: &str, n: usize, reps: u64) -> Report {
    let options = SimulateOptions { reps, measure: vec![Measure::Coverage], ..SimulateOptions::default() };
    open_with(text, &Settings { sizes: vec![n], ..Settings::default() }).simulate(&options).unwrap()
}

fn assert_covers(report: &Report, level: f64, right: f64) {
    let row = report.rows(Quantity::OneSided, Some("own")).find(|row| row.level == Some(level)).unwrap();
    assert!((row.value.unwrap() - right).abs() < 4.0 * row.error.unwrap(), "{report}");
}

/// From a sum over the count of failures.
#[test]
fn censoring_spoils_exact_coverage_by_the_known_amount() {
    let report = coverage(STOPPED, 20, 400_000);
    assert_covers(&report, 0.05, 0.06247);
    assert_covers(&report, 0.95, 0.95552);
}

/// Each of three lifetimes outlasts its mean with the chance 1/e. A bounded range would let the likelihood integrate.
#[test]
fn a_data_set_with_too_few_seen_rows_has_no_answer() {
    let one = coverage(&STOPPED.replace("[0, inf]", "[0, 10]"), 3, 20_000);
    assert_abs_diff_eq!(value(&one, Quantity::Failures, "own") / 20_000.0, (-3f64).exp(), epsilon = 0.006);
    assert!(one.to_string().contains("too few rows are seen"), "{one}");

    // Both groups need a seen row, and each has two rows.
    let text = "parameter = { b = [-5, 5], a = [-5, 5] }\ncovariate.g = [0, 1]\nmodel.law.y = 'normal(a + b * g, 1)'\n\
        model.censor.y = { below = 0 }\ncandidate.own = {}\nstudy.at = { a = [0], b = [0] }";
    assert_abs_diff_eq!(
        value(&coverage(text, 4, 3000), Quantity::Failures, "own") / 3000.0,
        7.0 / 16.0,
        epsilon = 0.035
    );
}

/// Given the covariates, these are location and scale families.
#[test]
fn regressions_are_covered_exactly() {
    for (covariate, law, n) in [
        ("[2001, 2002, 2005, 2011]", "normal(a + b * x, s)", 6),
        ("'lognormal(0, 1)'", "normal(a + b * x, s * sqrt(x))", 7),
        ("[0, 0, 1e-9]", "weibull(1 / s, exp(a + b * x))", 18),
    ] {
        let text = format!(
            "parameter = {{ b = [-inf, inf], a = [-inf, inf], s = [0, inf] }}\ncovariate.x = {covariate}\n\
             model.law.y = '{law}'\ncandidate.own = {{}}\nstudy.at = {{ a = [1], b = [3], s = [0.5] }}"
        );
        let report = coverage(&text, n, 1500);
        [0.05, 0.5, 0.975].into_iter().for_each(|level| assert_covers(&report, level, level));
    }
}

#[test]
fn check_confirms_designs_and_censoring_of_every_kind() {
    for (model, order) in [
        ("covariate.c = 'exponential(0.5)'\nmodel.law.x = 'exponential(1 / t)'\nmodel.censor.x = { above = 'c' }", 2),
        ("covariate.g = 'binomial(1, 0.3)'\nmodel.law.x = 'normal(t * g, sqrt(t))'", 2),
        ("covariate.z = [1, 3]\nmodel.law.x = 'normal(t * z, t)'\nmodel.censor.x = { below = 'z / 2' }", 2),
        ("covariate.v = [0.1, 0.1, 3]\nmodel.law.x = 'normal(0, sqrt(t + v))'", 2),
        ("covariate.z = [0.5, 4]\nmodel.law.x = 'normal(t * z, t)'", 3),
    ] {
        let text = format!(
            "parameter.t = [0, inf]\n{model}\ncandidate.own = {{}}\ncandidate.j.prior = 'jeffreys'\nstudy.at.t = [1]"
        );
        let options = CheckOptions { order, precision: 0.02, ..CheckOptions::default() };
        let report = open(&text, &[], "").check(&options).unwrap();
        assert_eq!(report.status, Status::Done, "{report}");
        assert!(report.notes.iter().all(|note| !note.contains("no independent witness")), "{report}");
    }
}

/// Without censoring the candidate is exact.
#[test]
fn check_refutes_a_formula_that_forgets_the_censoring() {
    let text = STOPPED.replace("own = {}", "own.expect.delta1 = '0'");
    let report = open(&text, &[], "").check(&CheckOptions::default()).unwrap();
    let row = report.rows(Quantity::Delta1, Some("own")).next().unwrap();
    assert_eq!((report.status, row.verdict), (Status::Refuted, Some(Verdict::Agree)), "{report}");
    assert_abs_diff_eq!(row.value.unwrap(), 0.3661, epsilon = 0.005);
}

/// H under a flat prior, with the limit above and below. The values are from SciPy's laws and quadrature.
#[test]
fn every_kind_of_law_can_be_censored_on_either_side() {
    let columns = [("x", &[1.0, 2.0, 3.0, 3.0, 5.0, 8.0][..]), ("seen", &[1.0, 0.0, 1.0, 0.0, 1.0, 1.0])];
    for (law, range, at, levels) in [
        ("law.x = 'gamma(t, 1)'", "[0, 40]", 4.0, [0.387097856, 0.899756650]),
        ("law.x = 'weibull(1.5, t)'", "[0, 40]", 4.0, [0.086187631, 0.422233897]),
        ("law.x = 'lognormal(t, 0.5)'", "[-40, 40]", 1.2, [0.331349692, 0.859835379]),
        ("law.x = 'cauchy(t, 1)'", "[-40, 40]", 4.0, [0.370866189, 0.937019288]),
        ("law.x = 'laplace(t, 2)'", "[-40, 40]", 4.0, [0.311983844, 0.894544551]),
        ("law.x = 'logistic(t, 1)'", "[-40, 40]", 4.0, [0.319383278, 0.910352910]),
        ("noise.u = 'student(3)', data.x = 't - 2 * u'", "[-40, 40]", 4.0, [0.306579945, 0.878026517]),
        ("noise.u = 'beta(2, 3)', data.x = 't * u'", "[0, 40]", 12.0, [0.357716804, 0.703496985]),
        ("noise.u = 'exponential(1)', data.x = 't + 4 * u'", "[-40, 40]", 0.25, [0.324652467, 0.680392594]),
        ("law.x = 'uniform(t - 5, t + 5)'", "[-40, 40]", 4.0, [0.241301908, 0.555555556]),
        (
            "density.x = 't^2 / (1 + t) * (1 + x) * exp(-t * x)', support.x = [0, inf]",
            "[0, 40]",
            0.5,
            [0.824427593, 0.383960816],
        ),
        ("law.x = 'poisson(t)'", "[0, 40]", 4.0, [0.194346701, 0.804028129]),
        ("law.x = 'binomial(9, t)'", "[0, 1]", 0.4, [0.088036172, 0.710205902]),
        ("law.x = 'negative_binomial(2.5, t)'", "[0, 40]", 4.0, [0.124461107, 0.633450318]),
    ] {
        for (side, level) in ["above", "below"].into_iter().zip(levels) {
            let text = format!(
                "parameter.t = {range}\nmodel = {{ {law}, censor.x = {{ {side} = 3, observed = 'seen' }} }}\ncandidate.flat.prior = '1'"
            );
            let report = try_fit(&text, &columns, &[at]).unwrap_or_else(|error| panic!("{text}\n{error}"));
            assert!((value(&report, Quantity::Cdf, "flat") - level).abs() < 1e-7, "{text}\n{report}");
        }
    }
}

/// With the scale integrated out, the threshold's density is 1/T^5, where T is the time at risk beyond it.
#[test]
fn a_threshold_may_lie_past_a_limit() {
    let text = "parameter = { m = [-inf, inf], s = [0, inf] }\ncandidate.own = {}\n\
        model = { noise.u = 'exponential(1)', data.x = 'm + s * u', censor.x = { above = 9, observed = 'seen' } }";
    let columns = [("x", &[10.0, 11.0, 13.0, 12.0, 14.0, 9.0][..]), ("seen", &[1.0, 1.0, 1.0, 1.0, 1.0, 0.0])];
    let (before, after) = (15f64.powi(-4) / 6.0, (10f64.powi(-4) - 15f64.powi(-4)) / 5.0);
    let report = try_fit(text, &columns, &[9.0]).unwrap();
    assert_abs_diff_eq!(value(&report, Quantity::Cdf, "own"), before / (before + after), epsilon = 1e-6);
}

/// With two parameters the determinant is a sum over pairs of rows, in which nothing cancels.
#[test]
fn jeffreys_prior_keeps_its_digits_along_a_separation() {
    let x = [1.0, 2.0, 2.5, 4.0];
    let weight = |x: f64| format!("cosh((a + b * {x}) / 2)^2");
    let pair = |(j, r): (usize, usize)| format!("{}^2 / ({} * {})", x[r] - x[j], weight(x[j]), weight(x[r]));
    let pairs: Vec<String> = (0..4).flat_map(|r| (0..r).map(move |j| (j, r))).map(pair).collect();
    let text = format!(
        "parameter = {{ b = [-inf, inf], a = [-inf, inf] }}\ncovariate.x = []\n\
         model.law.y = 'binomial(1, 1 / (1 + exp(-a - b * x)))'\n\
         candidate = {{ j.prior = 'jeffreys', pairs.prior = 'sqrt({})' }}",
        pairs.join(" + ")
    );
    let report = try_fit(&text, &[("x", &x), ("y", &[0.0, 0.0, 1.0, 1.0])], &[15.0]).unwrap();
    assert_abs_diff_eq!(value(&report, Quantity::Cdf, "j"), value(&report, Quantity::Cdf, "pairs"), epsilon = 1e-8);
}

#[test]
fn shards_of_different_designs_are_not_merged() {
    let (shell, study) = (Shell::new(), "simulate meta-analysis --candidate gram --n 8 --reps 3000 --measure coverage");
    std::fs::write(shell.0.path().join("d.csv"), "v\n0.1\n0.4\n").unwrap();
    for (shard, more) in [(1, "--design d.csv -o 1.json"), (2, "--design d.csv -o 2.json"), (2, "-o other.json")] {
        shell.run(0, &format!("{study} --shard {shard}/2 {more}"));
    }
    let whole = shell.run(0, &format!("{study} --design d.csv --format csv"));
    assert_eq!(shell.run(0, "merge 1.json 2.json --format csv"), whole);
    assert!(shell.run(2, "merge 1.json other.json").contains("design"));
}
