//! One model, written in other ways, has the same quantiles on seeded data.

use approx::assert_abs_diff_eq;
use fidcheck::Quantity;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fit;

const CANDIDATES: &str = "candidate.own = {}\ncandidate.root.method = 'root'\ncandidate.rstar.method = 'rstar'";
const LINE: &str = "[-inf, inf]";
const POSITIVE: &str = "[0, inf]";

/// A range, the model's keys, the map to its data, and the map back from its parameter.
type Version<'a> = (&'a str, &'a str, fn(f64) -> f64, fn(f64) -> f64);

/// Every version agrees with the first, on samples of 1, 2, 7 and 400 values made from uniforms by `draw`.
fn assert_alike(draw: fn(f64) -> f64, versions: &[Version]) {
    let mut generator = StdRng::seed_from_u64(11);
    for n in [1, 2, 7, 400] {
        let sample: Vec<f64> = (0..n).map(|_| draw(generator.random())).collect();
        let quantiles = |(range, model, forward, back): &Version| {
            let x: Vec<f64> = sample.iter().copied().map(forward).collect();
            let report = fit(&format!("parameter.t = {range}\n{model}\n{CANDIDATES}"), &x, &[]);
            ["own", "root", "rstar"].map(|name| {
                let mut all: Vec<f64> =
                    report.rows(Quantity::Quantile, Some(name)).map(|row| back(row.value.unwrap())).collect();
                all.sort_by(f64::total_cmp);
                all
            })
        };
        let first = quantiles(&versions[0]);
        for version in &versions[1..] {
            for (own, wanted) in quantiles(version).iter().zip(&first) {
                assert_eq!(own.len(), 5);
                let allowed = 1e-6 * (wanted[4] - wanted[0]);
                assert!(
                    own.iter().zip(wanted).all(|(a, b)| (a - b).abs() < allowed),
                    "{version:?}, n = {n}: {own:?}, not {wanted:?}"
                );
            }
        }
    }
}

#[test]
fn a_logistic_location() {
    let same = |x| x;
    assert_alike(
        |u| (u / (1.0 - u)).ln(),
        &[
            (LINE, "model.law.x = 'logistic(t, 1)'", same, same),
            (LINE, "model.noise.z = 'logistic(0, 1)'\nmodel.data.x = 't + z'", same, same),
            (LINE, "model.density.x = 'exp(t - x) / (1 + exp(t - x))^2'\nmodel.support.x = [-inf, inf]", same, same),
            (LINE, "model.law.x = 'logistic(t, 1)'", |x| x + 1e6, |t| t - 1e6),
            (LINE, "model.law.x = 'logistic(t, 1e9)'", |x| x * 1e9, |t| t / 1e9),
            (POSITIVE, "model.law.x = 'logistic(t, 1)'", |x| x + 1e6, |t| t - 1e6),
            (POSITIVE, "model.law.x = 'logistic(log(t), 1)'", same, f64::ln),
        ],
    );
}

#[test]
fn a_weibull_scale() {
    let same = |x| x;
    let equation = "model.noise.e = 'exponential(1)'\nmodel.data.x = 't * e^(1 / 3)'";
    assert_alike(
        |u| (-u.ln()).cbrt(),
        &[
            (POSITIVE, equation, same, same),
            (POSITIVE, "model.density.x = '3 * x^2 / t^3 * exp(-(x / t)^3)'\nmodel.support.x = [0, inf]", same, same),
            (POSITIVE, equation, |x| x * 1e-9, |t| t * 1e9),
            (POSITIVE, equation, |x| x * 1e9, |t| t / 1e9),
            ("[0, 1e9]", equation, same, same),
            ("[1e6, inf]", &equation.replace("'t", "'(t - 1e6)"), same, |t| t - 1e6),
            (POSITIVE, &equation.replace("'t", "'1 / t"), same, f64::recip),
            (LINE, &equation.replace("'t", "'exp(t)"), same, f64::exp),
        ],
    );
}

#[test]
fn every_method_of_a_normal_mean_ignores_a_far_end() {
    for method in ["wald", "root", "expansion", "rstar", "pstar", "fisher"] {
        let model = format!("parameter.t = [0, inf]\nmodel.law.x = 'normal(t, 1)'\ncandidate.own.method = '{method}'");
        let report = fit(&model, &[1e9 - 1.0, 1e9 + 1.0], &[]);
        assert_abs_diff_eq!(
            crate::at_level(&report, Quantity::Quantile, "own", 0.975),
            1e9 + 1.385_903_824,
            epsilon = 1e-6
        );
    }
}
