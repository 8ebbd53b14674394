//! Planted faults are caught, and rounding raises no alarm.

use super::*;
use crate::model::Kind;
use crate::{CheckOptions, Derivation, Quantity, Report, Settings, Status, Verdict};

fn open(model: &str, candidate: &str) -> Derivation {
    let text = format!("parameter.t = [0, inf]\nstudy.at.t = [2]\n{model}\ncandidate.own = {{ {candidate} }}");
    Derivation::from_text("test.toml", &text, &Settings::default()).unwrap()
}

/// Checks a derivation whose one candidate is tampered with. Coverage alone must find no fault.
fn check_planted(mut derivation: Derivation, plant: impl FnOnce(&mut Terms)) -> Report {
    let Kind::Jacobian(Jacobian { form: Form::Terms(terms), .. }) = &mut derivation.model.candidates[0].kind else {
        panic!("the candidate has no terms")
    };
    plant(terms);
    let report = derivation.check(&CheckOptions::default()).unwrap();
    for quantity in [Quantity::Delta1, Quantity::Delta2] {
        assert_eq!(report.rows(quantity, Some("own")).next().unwrap().verdict, Some(Verdict::Agree), "{report}");
    }
    assert_eq!(report.status, Status::Refuted, "{report}");
    report
}

#[test]
fn a_planted_slope_is_caught() {
    for model in ["model.law.x = 'normal(t, sqrt(t))'", "model.law.x = 'beta(t, 2)'"] {
        let mut equation = open(model, "prior = '1'").model.equation;
        let slope = &mut Arc::get_mut(&mut equation).unwrap().slopes[0][0];
        *slope = &*slope * Expr::sym("t").pow(Expr::ratio(1, 100));
        let report = check_planted(open(model, ""), |terms| {
            (terms.terms, terms.equation) = (equation.slopes.clone(), equation);
        });
        assert!(report.comparisons[0].reason.contains("the slope of `x` in `t` is derived as"), "{report}");
    }
}

#[test]
fn a_planted_jacobian_is_caught() {
    let model = "model.law.x = 'normal(t, 1)'\nmodel.law.y = 'exponential(t)'";
    let plants: [fn(&mut Terms); 2] =
        [|terms| terms.terms[0][0] = &terms.terms[0][0] * 2, |terms| drop(terms.terms.pop())];
    for plant in plants {
        let report = check_planted(open(model, "transform.y = 'log(y)'"), plant);
        assert!(report.comparisons[0].reason.contains("finite differences of the equation give"), "{report}");
    }
}

#[test]
fn jeffreys_prior_is_held_to_the_variance_of_the_score() {
    let model = open("model.law.x = 'normal(t, sqrt(t))'", "prior = 'jeffreys'").model;
    let examine = |prior: &str| {
        let target = crate::expr::parse(prior).ok().unwrap().expr.into();
        Witness::new(&model, &[2.0]).examine(model.candidates[0].jacobian().unwrap(), &target)
    };
    assert!(matches!(examine("7 * sqrt(1 / t + 1 / (2 * t^2))"), Testimony::Holds));
    assert!(matches!(examine("sqrt(1 / t + 1 / t^2)"), Testimony::Differs(_)));
}

#[test]
fn rounding_raises_no_alarm() {
    let cases = [
        ("model.law.x = 'normal(t, 1 + t / 1e6)'", "transform.x = 'x^3'", 1e6),
        ("model.law.x = 'cauchy(t, t^2)'", "norm = 'l2'", 1e-4),
        ("model.law.x = 'gamma(t, 1)'", "transform.x = 'log(x)'", 0.05),
        ("model.law.x = 'gamma(t, 1)'", "", 1e4),
        ("model.law.x = 'student(t)'", "", 0.7),
        ("model.law.x = 'exponential(t)'", "prior = 'jeffreys'", 1e-40),
        ("model.law.x = 'uniform(t, 2 * t + t^2)'", "", 3.0),
    ];
    let extremes = [("model.density.x = 't * exp(-t * x) / (1 - exp(-t))'\nmodel.support.x = [0, 1]", "", 1e-9)];
    for (index, (model, candidate, truth)) in cases.iter().chain(&extremes).enumerate() {
        let own = open(model, candidate).model;
        let candidate = own.candidates[0].jacobian().unwrap();
        let jacobian = candidate.expr(Expr::clone).unwrap_or_else(|| Expr::sym("t").recip());
        match Witness::new(&own, &[*truth]).examine(candidate, &jacobian.into()) {
            Testimony::Holds => {}
            Testimony::Unavailable(reason) => assert!(index >= cases.len(), "{model}: {reason}"),
            Testimony::Differs(example) => panic!("{model}: {example}"),
        }
    }
}
