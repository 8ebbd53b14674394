//! Priors and methods for counts, against beta and gamma quantiles and R's `MASS`.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use fidcheck::{Order, Quantity, Settings, SimulateOptions};

use crate::{at_level, fit, open, open_with, try_fit};

const GEOMETRIC: &str = "parameter.p = [0, 1]\nmodel.law.x = 'geometric(p)'\nstudy.at.p = [0.4]\n[candidate]\n\
    jeffreys.prior = 'jeffreys'\nflat.prior = '1'\nright = { method = 'fisher', side = 'right' }";
const OVERDISPERSED: &str =
    "parameter = { m = [0, inf], k = [0, inf] }\nmodel.law.x = 'negative_binomial(k, m)'\n[candidate]\n";

#[test]
fn jeffreys_prior_answers_for_counts_that_are_all_zero() {
    let report =
        fit("parameter.m = [0, inf]\nmodel.law.x = 'poisson(m)'\ncandidate.j.prior = 'jeffreys'", &[0.0; 2], &[]);
    assert_relative_eq!(at_level(&report, Quantity::Quantile, "j", 0.975), 1.255_971_546_8, max_relative = 1e-8);
}

#[test]
fn a_geometric_law_counts_the_failures() {
    let report = fit(GEOMETRIC, &[0.0, 3.0, 1.0, 7.0], &[]);
    // Beta(4, 11.5), Beta(5, 12) and Beta(4, 12).
    for (candidate, upper) in [("jeffreys", 0.494_077_537), ("flat", 0.523_770_820), ("right", 0.480_891_134)] {
        assert_abs_diff_eq!(at_level(&report, Quantity::Quantile, candidate, 0.975), upper, epsilon = 1e-8);
    }
}

#[test]
fn a_negative_binomial_has_the_maximum_that_r_finds() {
    let counts = [0.0, 3.0, 1.0, 7.0, 22.0, 0.0, 4.0, 9.0];
    let report = fit(&format!("{OVERDISPERSED}wald.method = 'wald'"), &counts, &[]);
    let maxima: Vec<f64> = report.rows(Quantity::Mle, None).filter_map(|row| row.value).collect();
    assert_abs_diff_eq!(maxima[..], [5.75, 0.642_443_644], epsilon = 1e-6);
    let even = [3.0, 3.0, 4.0, 3.0, 2.0, 4.0, 3.0, 4.0];
    let told = try_fit(&format!("{OVERDISPERSED}root.method = 'root'"), &[("x", &even)], &[]);
    assert!(told.map_or_else(|error| error.to_string(), |report| report.to_string()).contains("`poisson`"));
}

#[test]
fn sums_and_samples_of_a_negative_binomial_agree_with_its_law() {
    let text = "parameter.m = [0, inf]\nmodel.law.x = 'negative_binomial(0.7, m)'\ncandidate.j.prior = 'jeffreys'";
    let derivation = open_with(text, &Settings { at: vec![30.0], sizes: vec![4], ..Settings::default() });
    for (exact, epsilon) in [(true, 1e-7), (false, 5e-3)] {
        let options = SimulateOptions { exact, reps: 40_000, levels: vec![0.05], ..SimulateOptions::default() };
        let coverage = at_level(&derivation.simulate(&options).unwrap(), Quantity::OneSided, "j", 0.05);
        assert_abs_diff_eq!(coverage, 0.050_002_693, epsilon = epsilon);
    }
}

#[test]
fn counts_have_an_information_but_no_expansion() {
    let report = open(GEOMETRIC, &[], "jeffreys").derive(2).unwrap();
    assert_eq!(report.formula(Quantity::FisherInformation, None).unwrap().expr, "1/(p^2*(1 - p))");
    assert!(report.formula(Quantity::Delta1, Some("jeffreys")).is_none());
    assert_eq!(report.candidates[0].matching, Order::Unknown);
}
