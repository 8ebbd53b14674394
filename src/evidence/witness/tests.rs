//! Planted faults are caught, and rounding raises no alarm.

use super::*;
use crate::commands::recipes;
use crate::evidence::Contest;
use crate::model::{Kind, Volume};
use crate::spec::Norm;
use crate::{CheckOptions, Derivation, Quantity, Report, Settings, Status, Verdict};

fn open(model: &str, candidate: &str) -> Derivation {
    let text = format!("parameter.t = [0, inf]\nstudy.at.t = [2]\n{model}\ncandidate.own = {{ {candidate} }}");
    Derivation::from_text("test.toml", &text, &Settings::default()).unwrap()
}

fn terms_of(model: &mut Model) -> &mut Terms {
    let Kind::Jacobian(Jacobian { form: Form::Terms(terms), .. }) = &mut model.candidates[0].kind else {
        panic!("the candidate has no terms")
    };
    terms
}

/// Checks a derivation whose one candidate is tampered with. Coverage alone must find no fault.
fn check_planted(mut derivation: Derivation, plant: impl FnOnce(&mut Terms)) -> Report {
    plant(terms_of(&mut derivation.model));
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
        let target = formula(prior).into();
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

/// Its slopes are no product of a matrix in the data and one in the parameters, so a volume is left.
const FATIGUE: &str = "parameter = { a = [0, inf], b = [0, inf] }
model.noise.z = 'normal(0, 1)'
model.data.x = 'a * (b * z / 2 + sqrt(1 + (b * z / 2)^2))^2'";
const GAMMA: &str = "parameter = { a = [0, inf], b = [0, inf] }\nmodel.law.x = 'gamma(a, b)'";
const MEANS: &str = "parameter = { a = [-inf, inf], b = [-inf, inf], s = [0, inf] }
model.law = { x = 'normal(a, s)', y = 'normal(b, s)' }";
const COMMON_MEAN: &str = "parameter = { mu = [-inf, inf], s = [0, inf], t = [0, inf] }
model.law = { x = 'normal(mu, s)', y = 'normal(mu, t)' }
statistics = { a = 'mean(x)', b = 'mean(y)', c = 'sd(x)', d = 'sd(y)' }";
const ON_STATISTICS: &str = "noise = { z = 'normal(0, 1)', w = 'normal(0, 1)', u = 'chisq(n - 1)', v = 'chisq(n - 1)' }
data = { a = 'mu + s * z / sqrt(n)', b = 'mu + t * w / sqrt(n)', c = 's * sqrt(u / (n - 1))', d = 't * sqrt(v / (n - 1))' }";

fn formula(text: &str) -> Expr {
    crate::expr::parse(text).ok().unwrap().expr
}

/// A model with one candidate, and the J_n that the evidence would take for it.
fn with_target(model: &str, candidate: &str) -> (Model, Target) {
    let settings = Settings { candidates: vec!["own".into()], ..Settings::default() };
    let text = format!("{model}\n[candidate.own]\n{candidate}");
    let model = Derivation::from_text("test.toml", &text, &settings).unwrap().model;
    let recipe = Contest::by_route(&model, &recipes(&model)).remove(0).0.recipes.remove(0);
    let Recipe::Jacobian(target) = recipe else { panic!("the candidate has no Jacobian") };
    (model, target)
}

fn testimony(model: &Model, target: &Target, point: &[f64]) -> String {
    match Witness::new(model, point).examine(model.candidates[0].jacobian().unwrap(), target) {
        Testimony::Holds => "holds".into(),
        Testimony::Differs(example) => format!("differs: {example}"),
        Testimony::Unavailable(reason) => format!("unavailable: {reason}"),
    }
}

#[test]
fn right_jacobians_in_several_parameters_hold() {
    let on_l2 = format!("{ON_STATISTICS}\nnorm = 'l2'");
    let covariance = "parameter = { c = [-inf, inf], v = [0, inf], w = [0, inf] }
        model.law = { x = 'normal(0, sqrt(v))', y = 'normal(c * x / v, sqrt(w - c^2 / v))' }";
    let groups = (0..5).map(|k| {
        format!("parameter.m{k} = [-inf, inf]\nparameter.s{k} = [0, inf]\nmodel.law.x{k} = 'normal(m{k}, s{k})'")
    });
    let cases: [(&str, &str, &[f64]); 12] = [
        (FATIGUE, "", &[1e8, 0.01]),
        (FATIGUE, "norm = 'l2'\ntransform.x = 'log(x)'", &[1e-5, 3.0]),
        (GAMMA, "", &[0.3, 1e-6]),
        (GAMMA, "prior = 'jeffreys'", &[2000.0, 1.0]),
        (MEANS, "", &[1e6, 0.0, 0.1]),
        (MEANS, "transform.x = 'x^3'\nweight.y = '2'", &[1.0, -2.0, 3.0]),
        (COMMON_MEAN, "", &[0.0, 1.0, 2.0]),
        (COMMON_MEAN, ON_STATISTICS, &[0.0, 1.0, 2.0]),
        (COMMON_MEAN, &on_l2, &[50.0, 1.0, 1e-3]),
        (covariance, "", &[0.999, 1.0, 1.0]),
        (covariance, "prior = 'jeffreys'", &[0.99, 1.0, 1.0]),
        (&{ groups }.join("\n"), "", &[1.0; 10]),
    ];
    for (text, candidate, point) in cases {
        let (model, target) = with_target(text, candidate);
        assert_eq!(testimony(&model, &target, point), "holds", "{text}\n{candidate}");
    }
}

#[test]
fn a_planted_slope_in_a_nuisance_parameter_is_caught() {
    let (mut model, target) = with_target(FATIGUE, "");
    let mut equation = with_target(FATIGUE, "prior = '1'").0.equation;
    let slope = &mut Arc::get_mut(&mut equation).unwrap().slopes[0][1];
    *slope = &*slope * formula("1.001");
    terms_of(&mut model).equation = equation;
    assert!(testimony(&model, &target, &[1.0, 0.5]).contains("the slope of `x` in `b` is derived as"));
}

#[test]
fn planted_factors_and_volumes_are_caught() {
    fn volume(target: &mut Target) -> &mut Volume {
        target.volume.as_mut().unwrap()
    }
    type Plant = fn(&mut Target);
    let plants: [(&str, &str, &[f64], Plant); 7] = [
        (MEANS, "", &[0.0, 0.0, 1.0], |own| own.jacobian = &own.jacobian * formula("s^0.01")),
        // No move of one parameter shows this factor.
        (MEANS, "", &[0.0, 0.0, 1.0], |own| own.jacobian = &own.jacobian * formula("exp(a * b)")),
        (FATIGUE, "", &[1.0, 1.0], |own| own.volume = None),
        (FATIGUE, "", &[1.0, 1.0], |own| volume(own).norm = Norm::L2),
        (FATIGUE, "norm = 'l2'", &[1.0, 1.0], |own| volume(own).rows[0][1] = &volume(own).rows[0][1] + 1),
        (COMMON_MEAN, "norm = 'l2'", &[0.0, 1.0, 2.0], |own| volume(own).rows[1][0] = 0.into()),
        (COMMON_MEAN, ON_STATISTICS, &[0.0, 1.0, 2.0], |own| own.jacobian = formula("c * d / (s * t)")),
    ];
    for (text, candidate, point, plant) in plants {
        let (model, mut target) = with_target(text, candidate);
        plant(&mut target);
        let testimony = testimony(&model, &target, point);
        assert!(testimony.starts_with("differs") && testimony.contains("finite differences"), "{text}: {testimony}");
    }
}

#[test]
fn jeffreys_prior_is_held_to_the_covariance_of_the_scores() {
    let (model, _) = with_target(GAMMA, "prior = 'jeffreys'");
    let examine = |prior: &str| testimony(&model, &formula(prior).into(), &[2.0, 3.0]);
    assert_eq!(examine("sqrt(a * trigamma(a) - 1) / b"), "holds");
    assert!(examine("sqrt(a * trigamma(a)) / b").starts_with("differs"));
}

#[test]
fn a_ripple_in_a_nuisance_parameter_or_in_the_interest_is_not_smooth() {
    let is_smooth = |interest: &str, prior: &str| {
        let (model, target) =
            with_target(&format!("{MEANS}\ninterest.psi = '{interest}'"), &format!("prior = '{prior}'"));
        Witness::new(&model, &[1.0, 2.0, 1.0]).is_smooth(&Recipe::Jacobian(target), &model.interests[0], 10_000, 0.01)
    };
    assert!(is_smooth("a * exp(s) - b", "1 / s"));
    assert!(!is_smooth("a * exp(s) - b", "1 + sin(3000 * s) / 1e7"));
    assert!(!is_smooth("a + sin(3000 * b) / 1e7", "1 / s"));
}
