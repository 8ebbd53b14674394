//! `fit` against distributions known in closed form.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use fidcheck::{FitOptions, Quantity, Sample};

use crate::{at_level, fit, open, try_fit, value};

#[test]
fn one_exponential_observation_of_any_size() {
    for x in [1e-9, 3.0, 1e9] {
        let report = fit("parameter.t = [0, inf]\nmodel.law.x = 'exponential(1 / t)'\n[candidate.own]", &[x], &[]);
        for level in [0.025, 0.5, 0.975] {
            assert_relative_eq!(
                at_level(&report, Quantity::Quantile, "own", level),
                -x / f64::ln(level),
                epsilon = 0.0,
                max_relative = 1e-8
            );
        }
    }
}

#[test]
fn a_large_offset_costs_no_digits() {
    let report = fit(
        "parameter.t = [-inf, inf]\nmodel.law.x = 'normal(t, 1)'\n[candidate.own]",
        &[1e9 - 1.0, 1e9, 1e9 + 2.0, 1e9 + 3.0],
        &[],
    );
    assert_abs_diff_eq!(
        at_level(&report, Quantity::Quantile, "own", 0.975),
        1e9 + 1.0 + 1.959_963_984_54 / 2.0,
        epsilon = 1e-6
    );
}

#[test]
fn distant_modes_get_their_shares() {
    // Each mode weighs 1 over the squared distances to the others: 1/4, 1 and 1/4.
    let report = fit("cauchy-location", &[-1e6, 0.0, 1e6], &[-5e5, 5e5]);
    let levels: Vec<f64> = report.rows(Quantity::Cdf, Some("simple")).map(|row| row.value.unwrap()).collect();
    assert_abs_diff_eq!(levels[..], [1.0 / 6.0, 5.0 / 6.0][..], epsilon = 1e-5);
}

#[test]
fn a_moving_support_is_followed() {
    let report = fit("parameter.t = [0, inf]\nmodel.law.x = 'uniform(0, t)'\n[candidate.own]", &[0.2, 1.7, 0.9], &[]);
    assert_relative_eq!(
        at_level(&report, Quantity::Quantile, "own", 0.95),
        1.7 * 0.05f64.powf(-1.0 / 3.0),
        max_relative = 1e-8
    );
    assert!(try_fit("uniform-shift", &[("x", &[0.0, 2.0])], &[]).unwrap_err().message().contains("no value of theta"));
}

#[test]
fn many_kinks_are_summed_exactly() {
    let x: Vec<f64> = (-500..=500).map(|step| f64::from(step) / 100.0 + 7.0).collect();
    assert_abs_diff_eq!(value(&fit("laplace-location", &x, &[7.0]), Quantity::Cdf, "simple"), 0.5, epsilon = 1e-8);
}

#[test]
fn a_formula_that_is_zero_over_zero_at_the_boundary() {
    let model = |equation: &str| {
        format!(
            "parameter.t = [0, inf]\nmodel.noise.e = 'exponential(1)'\nmodel.data.x = '{equation}'\ncandidate.flat.prior = 1"
        )
    };
    let (x, mut masses) = ([0.3, 2.6, 0.1, 1.4], [0.0; 2]);
    for t in (0..400_000).map(|step| (f64::from(step) + 0.5) * 1e-5) {
        masses[usize::from(t > 0.1)] += x.iter().map(|x| t * x - (t * x).exp_m1() / t).sum::<f64>().exp();
    }
    assert_abs_diff_eq!(
        value(&fit(&model("log(1 + t * e) / t"), &x, &[0.1]), Quantity::Cdf, "flat"),
        masses[0] / (masses[0] + masses[1]),
        epsilon = 1e-7
    );
}

#[test]
fn statistics_stand_in_for_their_data() {
    let (x, y) = ([0.3, -1.2, 0.8, 2.0], [0.1, -0.7, 1.1, 0.9]);
    let statistic = |sign: f64| x.iter().zip(y).map(|(x, y)| (x + sign * y).powi(2)).sum::<f64>() / 8.0;
    let sample = Sample::Statistics(vec![("v1".into(), statistic(1.0)), ("v2".into(), statistic(-1.0))], 4);
    let (reduced, whole) = (
        open("correlation", &[], "").fit(&sample, &FitOptions::default()).unwrap().0,
        try_fit("correlation", &[("x", &x), ("y", &y)], &[]).unwrap(),
    );
    assert_eq!(reduced.notes.len(), 2, "the raw-data candidates are skipped");
    for candidate in &reduced.inputs.candidates {
        assert_abs_diff_eq!(
            at_level(&reduced, Quantity::Quantile, candidate, 0.05),
            at_level(&whole, Quantity::Quantile, candidate, 0.05),
            epsilon = 1e-8
        );
    }
}

#[test]
fn what_cannot_be_fitted_is_an_error() {
    let message = |source: &str, x: &[f64]| try_fit(source, &[("x", x)], &[]).unwrap_err().message().to_string();
    assert!(message("exponential-scale", &[3.0]).contains("improper"));
    assert!(message("exponential-scale", &[3.0, -1.0]).contains("x = -1"));
    assert!(message("gamma-shape", &[3.0, 0.0]).contains("x = 0"));
    assert!(message("poisson", &[1.5]).contains("x = 1.5"));
    assert!(message("binomial", &[21.0]).contains("x = 21"));
}
