//! The symbolic layer against known formulas, and against what must hold for any model.

use approx::assert_abs_diff_eq;
use fidcheck::{Derivation, Order, Quantity, Settings, Status};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{open, open_with, settings, value};

const TERMS: [Quantity; 4] = [Quantity::Delta1, Quantity::Delta2, Quantity::Delta3a, Quantity::Delta3b];

#[test]
fn the_matched_correlation_has_the_known_terms() {
    let (report, rho) = (open("correlation", &[0.3], "matched").derive(3).unwrap(), 0.3f64);
    let (less, more) = (1.0 - rho * rho, 1.0 + rho * rho);
    let common = rho * less * less / (3.0 * more.powf(4.5));
    for (term, known) in TERMS.into_iter().zip([
        0.0,
        -less * less / more.powi(3),
        common * (3.0 + rho * rho),
        -4.0 * common * (3.0 - rho * rho),
    ]) {
        assert_abs_diff_eq!(value(&report, term, "matched"), known, epsilon = 1e-12);
    }
    assert_eq!(report.formula(Quantity::Delta2Published, Some("matched")).unwrap().expr, "0");
}

#[test]
fn exactness_is_recognized_only_where_it_holds() {
    let order = |source: &str, candidate: &str, set: &[(&str, &str)]| {
        let set = set.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        open_with(source, &Settings { set, ..settings(&[], candidate) }).derive(2).unwrap().candidates[0].matching
    };
    assert_eq!(order("scaled-normal", "simple", &[("q", "2")]), Order::Exact);
    assert_eq!(order("scaled-normal", "matched", &[("q", "3")]), Order::First);
    assert_eq!(order("uniform-shift", "simple", &[]), Order::Exact);
    assert_eq!(order("uniform-square", "simple", &[]), Order::Unknown);
    assert_eq!(order("gamma-shape", "logged", &[]), Order::Second);
    // A location family is not exact on half a line, though every Δ vanishes.
    assert_eq!(
        order("parameter.t = [0, inf]\nmodel.law.x = 'normal(t, 1)'\n[candidate.own]", "own", &[]),
        Order::Second
    );
    let pivot = "parameter.t = [0, inf]\nmodel.law.x = 'gamma(2, t + t^2)'\nstatistics.m = 'mean(x)'\ncandidate.own.law.m = 'gamma(2 * n, n * (t + t^2))'";
    assert_eq!(order(pivot, "own", &[]), Order::Exact);
}

#[test]
fn a_kink_at_the_point_leaves_no_terms_there() {
    let report = open("other-equations", &[0.0, 0.5], "product_and_ratio").derive(2).unwrap();
    assert_eq!(
        report.rows(Quantity::Delta1, Some("product_and_ratio")).map(|row| row.theta).collect::<Vec<_>>(),
        [Some(0.5)]
    );
    assert!(report.notes[0].contains("kink"));
}

#[test]
fn an_expectation_must_hold_at_other_values_of_a_constant_too() {
    let text = fidcheck::Builtin::named("scaled-normal").unwrap().text.replace("expect.delta1", "expect.delta2");
    let report = open(&text, &[], "matched").derive(2).unwrap();
    assert_eq!(report.status, Status::Refuted);
    assert!(report.comparisons[0].reason.contains("q = "));
}

#[test]
fn saved_formulas_are_compared_as_mathematics() {
    let text = "parameter.t = [0, inf]\nmodel.law.x = 'gamma(t, 1)'\ncandidate.own.transform.x = 'log(x)'\ncandidate.prior.prior = '1 / t'";
    let saved = serde_json::from_str(&open(text, &[], "").derive(2).unwrap().to_json()).unwrap();
    let status =
        |old: &str, new: &str| open(&text.replace(old, new), &[], "").derive_against(2, &saved).unwrap().status;
    assert_eq!(status("log(x)", "3 * log(2 * x)"), Status::Done);
    assert_eq!(status("gamma(t, 1)", "gamma(t, 7)"), Status::Done);
    assert_eq!(status("1 / t", "1 / t^1.001"), Status::Refuted);
    assert_eq!(status("candidate.prior.prior", "candidate.renamed.prior"), Status::Refuted);
}

#[test]
fn input_past_a_limit_is_refused() {
    let message = |equation: String| {
        let text = format!("parameter.t = [0, inf]\nmodel.law.x = 'normal({equation}, 1)'\n[candidate.own]");
        Derivation::from_text("large.toml", &text, &Settings::default()).err().unwrap().message().to_string()
    };
    assert!(message(format!("{}t{}", "(".repeat(5000), ")".repeat(5000))).contains("nested"));
    assert!(message("t + ".repeat(9000) + "t").contains("longer"));
    assert!(message("t * 1e999".into()).contains("too large"));
    assert!(message("((t^100)^100)^100".into()).contains("too large"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_increasing_reparametrization_changes_no_term(a in 1..5i32, b in 1..4i32, map in 0..3usize, eta in 0.4..1.6f64) {
        let (formula, theta) = [("exp(t) - 1", eta.exp_m1()), ("t^3 + t", eta.powi(3) + eta), ("sqrt(t)", eta.sqrt())][map];
        let terms = |t: &str, at: f64| {
            let text = format!("parameter.t = [0, inf]\nmodel.law.x = 'normal({a} * ({t}), sqrt({b} + {t}))'\n[candidate.own]\nnorm = 'l2'");
            let report = open(&text, &[at], "").derive(3).unwrap();
            TERMS.map(|term| value(&report, term, "own"))
        };
        for (before, after) in terms("t", theta).into_iter().zip(terms(formula, eta)) {
            assert_abs_diff_eq!(before, after, epsilon = 1e-8);
        }
    }

    /// The same density, times a 1 that the algebra cannot see through, can only be integrated numerically.
    #[test]
    fn a_polynomial_in_normal_model_agrees_with_quadrature(mean in prop::array::uniform3(1..4i32), sd in prop::array::uniform2(1..4i32), theta in 0.3..1.5f64) {
        let (mean, sd) = (format!("{} * t + {} * t^2 + t^3 / {}", mean[0], mean[1], mean[2]), format!("({} + {} * t^2)", sd[0], sd[1]));
        let derive = |model: String| open(&format!("parameter.t = [0, inf]\n[model]\n{model}\n[candidate.own]"), &[theta], "").derive(2).unwrap();
        let closed = derive(format!("law.x = 'normal({mean}, {sd})'"));
        let numeric = derive(format!("density.x = 'exp(-((x - ({mean})) / {sd})^2 / 2) / ({sd} * sqrt(2 * pi)) * (sin(x / 9)^2 + sin(x / 9 + pi / 2)^2)'\nsupport.x = [-inf, inf]"));
        prop_assert!(closed.formulas.iter().all(|formula| formula.closed_form));
        prop_assert!(numeric.formulas.iter().all(|formula| !formula.closed_form));
prop_assert_eq!(closed.results.len(), numeric.results.len());
        for (closed, numeric) in closed.results.iter().zip(&numeric.results) {
            approx::assert_relative_eq!(closed.value.unwrap(), numeric.value.unwrap(), epsilon = 1e-7, max_relative = 1e-7);
        }
    }
}
