//! The likelihood methods against their definitions, and against each other where they must coincide.

use approx::assert_abs_diff_eq;
use fidcheck::{Measure, Quantity, Settings, SimulateOptions};

use crate::{at_level, fit, open, open_with, settings, try_fit, value};

fn normal_cdf(z: f64) -> f64 {
    libm::erfc(-z / 2f64.sqrt()) / 2.0
}

#[test]
fn the_exponential_mean_by_hand() {
    let (report, ratio) = (fit("exponential-methods", &[1.0, 5.0], &[2.0]), 1.5f64);
    let (r, v) = (-(4.0 * (ratio - 1.0 - ratio.ln())).sqrt(), 2f64.sqrt() * (1.0 - ratio));
    let exact = 4.0 * (-3f64).exp();
    let known = [
        ("wald", normal_cdf(-2f64.sqrt() / 3.0)),
        ("root", normal_cdf(r)),
        ("rstar", normal_cdf(r + (v / r).ln() / r)),
        ("pstar", exact),
        ("fisher", exact),
    ];
    for (method, level) in known {
        assert_abs_diff_eq!(value(&report, Quantity::Cdf, method), level, epsilon = 1e-8);
    }
}

#[test]
fn rstar_is_smooth_through_the_maximum() {
    let points: Vec<f64> = (-40..=40).map(|step| 3.0 + f64::from(step) * 3e-4).collect();
    let report = fit("exponential-methods", &[1.0, 5.0], &points);
    let levels: Vec<f64> = report.rows(Quantity::Cdf, Some("rstar")).map(|row| row.value.unwrap()).collect();
    assert!(levels.windows(3).all(|three| three[0] < three[1] && (three[0] - 2.0 * three[1] + three[2]).abs() < 1e-7));
}

#[test]
fn the_maximum_is_the_global_one() {
    let report = fit("cauchy-methods", &[-50.0, -50.3, 0.0, 80.0, 80.1, 80.2], &[]);
    assert_abs_diff_eq!(report.rows(Quantity::Mle, None).next().unwrap().value.unwrap(), 80.1, epsilon = 0.05);
}

/// A bounded range keeps the second model from being recognized as a location family.
#[test]
fn pstar_along_the_curve_is_the_fiducial_distribution_of_a_location_family() {
    let model = "parameter.t = [-inf, inf]\nmodel.law.x = 'logistic(t, 1)'\ncandidate.own.method = 'pstar'";
    let [plain, hidden] = [model.to_string(), model.replace("[-inf, inf]", "[-1e4, 1e4]")]
        .map(|text| fit(&text, &[0.4, -1.0, 2.5], &[0.0]));
    assert_abs_diff_eq!(value(&plain, Quantity::Cdf, "own"), value(&hidden, Quantity::Cdf, "own"), epsilon = 1e-7);
    assert_abs_diff_eq!(
        at_level(&plain, Quantity::Quantile, "own", 0.95),
        at_level(&hidden, Quantity::Quantile, "own", 0.95),
        epsilon = 1e-6
    );
}

#[test]
fn an_inverted_characteristic_function_gives_the_distribution_function() {
    // At shape 2, one gamma observation exceeds x with probability (1 + x)·exp(−x).
    assert_abs_diff_eq!(
        value(&fit("gamma-fisher", &[1.3], &[2.0]), Quantity::Cdf, "fisher"),
        2.3 * (-1.3f64).exp(),
        epsilon = 1e-7
    );
    let derivation = open_with("gamma-fisher", &Settings { sizes: vec![5], ..settings(&[2.0], "") });
    let report = derivation.simulate(&SimulateOptions::default()).unwrap();
    assert_abs_diff_eq!(at_level(&report, Quantity::TwoSided, "fisher", 0.9), 0.9, epsilon = 0.004);
}

#[test]
fn counts_at_the_ends() {
    let (none, all) = (fit("binomial", &[0.0], &[0.1]), fit("binomial", &[20.0], &[0.9]));
    assert_abs_diff_eq!(value(&none, Quantity::Cdf, "right"), 1.0 - 0.9f64.powi(20), epsilon = 1e-9);
    assert_abs_diff_eq!(value(&all, Quantity::Cdf, "left"), 0.9f64.powi(20), epsilon = 1e-9);
    assert_eq!(
        [at_level(&none, Quantity::Quantile, "left", 0.975), at_level(&all, Quantity::Quantile, "right", 0.025)],
        [0.0, 1.0]
    );
    assert_abs_diff_eq!(
        value(&none, Quantity::Cdf, "geometric") + value(&all, Quantity::Cdf, "geometric"),
        1.0,
        epsilon = 1e-9
    );
    assert!(none.notes[0].contains("boundary"));
}

#[test]
fn a_maximum_on_the_boundary_is_counted_and_answered() {
    let text = "parameter.t = [0, inf]\nmodel.law.x = 'normal(t, 1)'\ncandidate.own.method = 'wald'\nstudy.n = [4]";
    let report = open(text, &[0.5], "")
        .simulate(&SimulateOptions { measure: vec![Measure::Coverage], ..SimulateOptions::default() })
        .unwrap();
    assert_abs_diff_eq!(value(&report, Quantity::AtBoundary, "own") / 1e5, normal_cdf(-1.0), epsilon = 0.005);
    assert_eq!(value(&report, Quantity::Failures, "own"), 0.0);
}

#[test]
fn the_normal_limit_does_not_depend_on_the_order() {
    let second = |source: &str, columns: [(&str, f64); 2], scale: f64| {
        let counts = columns.map(|(_, count)| vec![count; scale as usize]);
        let report = try_fit(source, &[(columns[0].0, &counts[0]), (columns[1].0, &counts[1])], &[]).unwrap();
        let upper = |candidate| {
            report
                .rows(Quantity::Quantile, Some(candidate))
                .find(|row| row.parameter.as_deref() == Some("p2") && row.level == Some(0.975))
                .unwrap()
                .value
                .unwrap()
        };
        ["stepwise", "normal"].map(|candidate| (upper(candidate) - 0.5) * scale.sqrt())
    };
    let gap = |scale: f64| {
        let [plain, limit] = second("multinomial", [("first", 12.0), ("second", 30.0)], scale);
        let [by_ratio, same_limit] = second("multinomial-ratio", [("both", 42.0), ("first", 12.0)], scale);
        assert_abs_diff_eq!(limit, same_limit, epsilon = 1e-7);
        (plain - limit).abs().max((by_ratio - limit).abs())
    };
    assert!(gap(10_000.0) < gap(1.0) / 50.0);
}

#[test]
fn a_method_that_does_not_apply_says_why() {
    let message = |law: &str, method: &str| {
        try_fit(
            &format!("parameter.t = [0, inf]\nmodel.law.x = '{law}'\ncandidate.own.method = '{method}'"),
            &[("x", &[1.0])],
            &[],
        )
        .unwrap_err()
        .to_string()
    };
    assert!(message("cauchy(t, 1)", "fisher").contains("exponential family"));
    assert!(message("laplace(t, 1)", "wald").contains("kinks"));
    assert!(message("uniform(0, t)", "root").contains("support"));
    assert!(message("poisson(t)", "rstar").contains("continuous"));
}
