//! `fit` and `simulate` where the mass in θ is hard to find, or rounding is hard to tell from it.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use fidcheck::{FitOptions, Measure, Quantity, Report, Sample, Settings, SimulateOptions};

use crate::{at_level, fit, open, open_with, settings, try_fit, value};

const NORMAL: &str = "model.law.x = 'normal(t, 1)'";
const MIXTURE: &str = "model.density.x = '(exp(-(x - t)^2 / 2) + exp(-(x - t - 50)^2 / 2)) / (2 * sqrt(2 * pi))'
    model.support.x = [-inf, inf]";

fn with_prior(range: &str, law: &str, prior: &str) -> String {
    format!("parameter.t = {range}\n{law}\ncandidate.own.prior = '{prior}'")
}

fn fit_file(model: &str, data: &str, at: &[f64]) -> Report {
    let sample = Sample::File { path: format!("tests/hard/{data}.csv").into(), columns: Vec::new(), decimal: None };
    open(model, &[], "").fit(&sample, &FitOptions { at: at.to_vec(), ..FitOptions::default() }).unwrap().0
}

fn at_levels(model: &str, x: &[f64], levels: &[f64]) -> Report {
    let options = FitOptions { levels: levels.to_vec(), ..FitOptions::default() };
    open(model, &[], "").fit(&Sample::Columns(vec![("x".into(), x.to_vec())]), &options).unwrap().0
}

fn quantile(report: &Report, candidate: &str, level: f64) -> f64 {
    at_level(report, Quantity::Quantile, candidate, level)
}

fn mle(report: &Report) -> Option<f64> {
    report.rows(Quantity::Mle, None).next().unwrap().value
}

fn coverage(model: &str, theta: f64, n: usize) -> Report {
    let derivation = open_with(model, &Settings { sizes: vec![n], ..settings(&[theta], "") });
    derivation.simulate(&SimulateOptions { measure: vec![Measure::Coverage], ..SimulateOptions::default() }).unwrap()
}

#[test]
fn two_modes_far_apart() {
    let report = fit_file("tests/hard/two-signs.toml", "two-signs", &[0.0]);
    assert_abs_diff_eq!(value(&report, Quantity::Cdf, "flat"), 0.401_315_5, epsilon = 1e-6);
    for (level, wanted) in [(0.025, -10.033_974), (0.5, 9.977_889), (0.975, 10.038_335)] {
        assert_abs_diff_eq!(quantile(&report, "flat", level), wanted, epsilon = 2e-5);
    }
    assert!(report.rows(Quantity::Quantile, Some("flat")).all(|row| row.error.unwrap() < 1e-8));
    assert!(mle(&report).unwrap() > 0.0);
}

#[test]
fn a_study_covers_a_far_mode() {
    let report = coverage("tests/hard/two-signs.toml", 2.0, 5);
    assert_abs_diff_eq!(at_level(&report, Quantity::OneSided, "flat", 0.5), 0.1665, epsilon = 0.009);
    assert_abs_diff_eq!(at_level(&report, Quantity::OneSided, "flat", 0.95), 0.8889, epsilon = 0.009);
}

/// A flat prior is exact for a location. The far mode matters only if all three draws come from one bump.
#[test]
fn a_study_covers_a_mode_that_only_some_replicates_have() {
    let report = coverage(&with_prior("[-inf, inf]", MIXTURE, "1"), 0.0, 3);
    for level in [0.05, 0.5, 0.95] {
        assert_abs_diff_eq!(at_level(&report, Quantity::OneSided, "own", level), level, epsilon = 0.005);
    }
}

/// The shares are from numpy, with 4000 replicates on a fine grid.
#[test]
fn a_study_covers_a_needle_in_the_prior() {
    let report = coverage(&with_prior("[-inf, inf]", NORMAL, "1 + 1e4 * exp(-(t - 1)^2 * 1e8)"), 0.0, 3);
    assert_abs_diff_eq!(at_level(&report, Quantity::OneSided, "own", 0.5), 0.591, epsilon = 0.02);
}

#[test]
fn a_study_counts_maxima_at_infinity_and_answers_them() {
    let derivation = open_with("tests/hard/student.toml", &Settings { sizes: vec![20], ..settings(&[10.0], "") });
    let options = SimulateOptions { measure: vec![Measure::Coverage], reps: 1000, ..SimulateOptions::default() };
    let report = derivation.simulate(&options).unwrap();
    assert_eq!(value(&report, Quantity::Failures, "root"), 0.0);
    assert!(value(&report, Quantity::AtBoundary, "root") > 300.0);
}

#[test]
fn thirty_two_modes() {
    assert_abs_diff_eq!(
        value(&fit("tests/hard/cosine.toml", &[3.0], &[10.0]), Quantity::Cdf, "flat"),
        0.093_75,
        epsilon = 1e-8
    );
}

#[test]
fn a_needle_in_the_prior_gets_its_share() {
    let report = fit(&with_prior("[-inf, inf]", NORMAL, "1 + 1e6 * exp(-(t - 1)^2 * 1e12 / 2)"), &[0.0], &[0.0]);
    assert_abs_diff_eq!(value(&report, Quantity::Cdf, "own"), 0.5 / (1.0 + (-0.5f64).exp()), epsilon = 1e-8);
}

#[test]
fn a_prior_that_underflows_where_the_mass_is() {
    let report = fit(&with_prior("[-inf, inf]", NORMAL, "exp(-t^2 / 2)"), &[200.0], &[]);
    assert_abs_diff_eq!(quantile(&report, "own", 0.975), 100.0 + 1.959_963_984_54 / 2f64.sqrt(), epsilon = 1e-8);
}

#[test]
fn a_narrow_peak_of_the_likelihood_is_its_maximum() {
    let text = "parameter.t = [-inf, inf]\nmodel.law.x = 'normal(100 * exp(-(t - 500)^2 * 100) + atan(t), 1)'\ncandidate.own.method = 'root'";
    assert_abs_diff_eq!(mle(&fit(text, &[120.0], &[])).unwrap(), 500.0, epsilon = 1e-6);
}

#[test]
fn a_support_in_two_parts() {
    let model = with_prior("[-inf, inf]", "model.law.x = 'uniform(t^2, t^2 + 1)'", "1");
    let report = fit(&model, &[100.0, 100.5], &[]);
    assert_abs_diff_eq!(quantile(&report, "own", 0.95), 10.0 - 0.1 * (10.0 - 99.5f64.sqrt()), epsilon = 1e-9);
}

#[test]
fn a_spike_at_any_end() {
    let report = fit("tests/hard/spike-at-one.toml", &[0.5, 0.2, -0.1], &[]);
    assert_abs_diff_eq!(quantile(&report, "spike", 0.5), 1.059_562_2, epsilon = 1e-6);
    assert_abs_diff_eq!(quantile(&report, "spike", 0.975), 2.024_274_6, epsilon = 1e-6);
    let mirrored = with_prior("[-inf, 1e6]", "model.law.x = 'normal(1e6 - t, 1)'", "(1e6 - t)^(-0.75)");
    assert_abs_diff_eq!(
        quantile(&fit(&mirrored, &[0.5, 0.2, -0.1], &[]), "own", 0.5),
        1e6 - 0.059_562_2,
        epsilon = 1e-6
    );
}

#[test]
fn an_improper_density_gets_no_interval() {
    let line = [1.0, 2.0, -1.0];
    let columns = Sample::Columns(vec![("x".into(), line.into()), ("y".into(), line.into())]);
    let error = open("correlation", &[], "jeffreys").fit(&columns, &FitOptions::default()).unwrap_err();
    assert!(error.message().contains("improper"), "{error}");
    for (range, prior) in [("[0, inf]", "1 / t"), ("[0, 1]", "1 / (1 - t)"), ("[-inf, inf]", "1 / abs(t - 0.3)")] {
        let error = try_fit(&with_prior(range, NORMAL, prior), &[("x", &[9.0])], &[]).unwrap_err();
        assert!(error.message().contains("improper"), "{prior}: {error}");
    }
}

#[test]
fn a_maximum_at_infinity() {
    let report = fit_file("tests/hard/student.toml", "light-tails", &[]);
    assert_abs_diff_eq!(quantile(&report, "root", 0.025), 4.503_159, epsilon = 1e-4);
    assert_eq!((mle(&report), report.status), (None, fidcheck::Status::Done));
    let median = report.rows(Quantity::Quantile, Some("root")).find(|row| row.level == Some(0.5)).unwrap();
    assert!(median.value.is_none() && median.reason.as_ref().unwrap().contains("infinite"));
}

/// The value is from scipy, with the slope as a difference of distribution functions.
#[test]
fn a_jacobian_that_is_noise_far_in_its_tail() {
    let report = fit_file("parameter.t = [0, inf]\nmodel.law.x = 'student(t)'\n[candidate.own]", "light-tails", &[]);
    assert_relative_eq!(quantile(&report, "own", 0.5), 12.754_542, max_relative = 1e-5);
}

/// The value is from mpmath, with 60 digits.
#[test]
fn a_prior_that_cancels_to_noise_at_an_end() {
    let model = "parameter.t = [0, inf]\nmodel.density.x = 't * exp(-t * x) / (1 - exp(-t))'\nmodel.support.x = [0, 1]";
    let report = fit(&format!("{model}\ncandidate.own.prior = 'jeffreys'"), &[0.3, 0.6, 0.8], &[1.0]);
    assert_abs_diff_eq!(value(&report, Quantity::Cdf, "own"), 0.481_139_535, epsilon = 1e-6);
}

#[test]
fn a_formula_that_is_zero_over_zero_inside_the_range() {
    let model = with_prior("[-inf, inf]", "model.law.x = 'normal(2 * (exp(t) - 1) / t, 1)'", "exp(-t^2 / 2)");
    let top = mle(&fit(&model, &[0.3, 2.0, 5.0], &[])).unwrap();
    assert_abs_diff_eq!(2.0 * top.exp_m1() / top, 7.3 / 3.0, epsilon = 1e-9);
}

#[test]
fn powers_that_overflow_in_large_units() {
    let report = fit_file("tests/hard/weibull-in-hours.toml", "hours", &[]);
    assert_abs_diff_eq!(quantile(&report, "simple", 0.025), 4.178_808, epsilon = 8e-5);
    assert_abs_diff_eq!(quantile(&report, "simple", 0.975), 12.069_662, epsilon = 8e-5);
}

#[test]
fn a_tiny_gamma_shape() {
    assert_abs_diff_eq!(
        quantile(&fit_file("gamma-fisher", "tiny-shape", &[]), "fisher", 0.025),
        0.020_243_2,
        epsilon = 1e-6
    );
}

#[test]
fn extreme_levels() {
    let counts = "parameter.t = [0, 1]\nmodel.law.x = 'binomial(70000000, t)'\ncandidate.own.method = 'fisher'";
    let level = 0.999_999_999_999;
    assert_abs_diff_eq!(quantile(&at_levels(counts, &[80.0], &[level]), "own", level), 2.294_176e-6, epsilon = 1e-11);
    let report = at_levels("parameter.t = [0, inf]\nmodel.law.x = 'exponential(t)'\n[candidate.own]", &[2.0], &[1e-12]);
    assert_relative_eq!(quantile(&report, "own", 1e-12), 5e-13, epsilon = 0.0, max_relative = 1e-7);
    assert_relative_eq!(quantile(&report, "own", level), -(1.0 - level).ln() / 2.0, max_relative = 1e-8);
}

#[test]
fn a_level_past_a_method_is_null_with_its_reason() {
    let report = at_levels("gamma-fisher", &[1.3, 2.0], &[1e-12]);
    let lowest = report.rows(Quantity::Quantile, Some("fisher")).next().unwrap();
    assert!(lowest.value.is_none() && lowest.reason.as_ref().unwrap().contains("accuracy"));
}
