//! `derive` and `solve` with covariates and censoring.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use fidcheck::{Derivation, Order, Quantity, Report, Settings, Status, Verdict};
use itertools::Itertools;

use crate::{at_level, open, open_with, try_fit, value};

fn derive(source: &str) -> Report {
    open(source, &[], "").derive(2).unwrap_or_else(|error| panic!("{error}"))
}

fn deltas(report: &Report, candidate: &str) -> [f64; 2] {
    [Quantity::Delta1, Quantity::Delta2].map(|term| value(report, term, candidate))
}

fn formula<'a>(report: &'a Report, quantity: Quantity, candidate: Option<&str>) -> &'a str {
    &report.formula(quantity, candidate).unwrap().expr
}

fn with_design(columns: &[(&str, Vec<f64>)]) -> Settings {
    let design = columns.iter().map(|(name, values)| (name.to_string(), values.clone())).collect();
    Settings { design, ..Settings::default() }
}

fn builtin(name: &str) -> &'static str {
    fidcheck::Builtin::named(name).unwrap().text
}

fn refusal(text: &str) -> String {
    let derivation = Derivation::from_text("test.toml", text, &Settings::default());
    derivation.and_then(|own| own.derive(2)).unwrap_err().to_string()
}

/// The values are from SciPy: expectations by quadrature, and the outer derivatives by differences.
#[test]
fn the_terms_are_those_that_were_computed_apart() {
    let rows: Vec<(String, f64, String, String, [f64; 2])> =
        csv::Reader::from_path("tests/data/design-terms.csv").unwrap().deserialize().try_collect().unwrap();
    for (name, first, interest, candidate, known) in rows {
        let settings = Settings { interests: vec![interest], ..crate::settings(&[first], &candidate) };
        let report = open_with(&name, &settings).derive(2).unwrap();
        assert_eq!(report.status, Status::Done, "{name}");
        let found = deltas(&report, &candidate);
        assert!(found.iter().zip(known).all(|(own, known)| (own - known).abs() < 5e-6), "{name}: {found:?}, {known:?}");
    }
}

#[test]
fn closed_forms_are_short_and_say_what_they_assume() {
    let report = derive("meta-analysis");
    let known = "(mean(1/(tau2 + v)^2) - mean(1/(tau2 + v))^2)/(2*mean(1/(tau2 + v))^2)";
    assert_eq!(formula(&report, Quantity::Delta2, Some("gram")), known);
    assert!(report.notes[0].ends_with("hold for any design in which v ≥ 0"));
    assert!(derive("two-groups").notes[0].ends_with("in which group is 0 or 1"));
    assert_eq!(derive("michaelis-menten").candidates[0].reason, "Δ1 = Δ2 = 0 (proved)");
    let report = derive("censored-exponential");
    assert_eq!(formula(&report, Quantity::FisherInformation, None), "(1 - exp(-stop/theta))/theta^2");
    let report = derive("tests/designs/random-censoring.toml");
    assert_eq!(formula(&report, Quantity::Delta2, Some("simple")), "-rate*theta/3");
    assert!(derive("tests/designs/kinetics-minors.toml").notes.iter().any(|note| note.ends_with("this design alone")));
}

#[test]
fn a_covariate_far_from_0_costs_no_digits() {
    let times = (0..1000).map(|row| 1.7e9 + f64::from(row)).collect_vec();
    let settings = Settings { interests: vec!["slope".into()], ..with_design(&[("x", times)]) };
    let report = open_with("line", &settings).derive(2).unwrap();
    let variance = report.rows(Quantity::InterestVariance, None).next().unwrap().value.unwrap();
    assert_relative_eq!(variance, 12.0 / (1e6 - 1.0), max_relative = 1e-10);

    let set = vec![("level".into(), "200.5".into())];
    let settings = Settings {
        at: vec![-0.1],
        set,
        ..with_design(&[("stress", vec![1995.0, 2000.0, 2005.0]), ("stop", vec![2.0, 2.0, 3.0])])
    };
    let [moved, plain] = [open_with("life-test", &settings).derive(2).unwrap(), derive("life-test")];
    assert_abs_diff_eq!(deltas(&moved, "simple")[..], deltas(&plain, "simple")[..], epsilon = 1e-6);
}

#[test]
fn a_long_design_has_the_value_of_the_formula() {
    let variances = (1..=5000).map(|row| f64::from(row).sqrt() / 20.0).collect_vec();
    let mean = |power: i32| variances.iter().map(|v| (1.0 + v).powi(-power)).sum::<f64>() / 5000.0;
    let report = open_with("meta-analysis", &with_design(&[("v", variances.clone())])).derive(2).unwrap();
    assert_abs_diff_eq!(deltas(&report, "gram")[1], (mean(2) / mean(1).powi(2) - 1.0) / 2.0, epsilon = 1e-10);
}

#[test]
fn too_many_rows_for_quadrature_and_a_design_with_no_values_are_refused() {
    let design =
        with_design(&[("stress", (0..3000).map(|row| f64::from(row) / 3e3).collect()), ("stop", vec![2.0; 3000])]);
    assert!(open_with("life-test", &design).derive(2).unwrap_err().to_string().contains("the limit is 2000"));
    assert!(refusal(&builtin("line").replace("[1, 2, 3, 5, 9]", "[]")).contains("with `design`"));
}

#[test]
fn covariates_keep_exactness_and_censoring_spoils_it() {
    let text = "parameter.b = [-inf, inf]\ncovariate.x = [-1, 0, 3]\nmodel.law.y = 'logistic(b * x, 1)'\ncandidate.simple = {}\n";
    assert_eq!(derive(text).candidates[0].matching, Order::Exact);
    assert_eq!(derive(&format!("{text}model.censor.y.above = '2'")).candidates[0].matching, Order::None);
}

#[test]
fn a_twin_must_be_one_in_every_row() {
    let wave = |last: &str| {
        let rows = format!("{}{last}", "1, 2, ".repeat(150));
        derive(&format!(
            "parameter.w = [0, 7]\ncovariate.x = [{rows}]\nmodel.law.y = 'normal(cos(w * x), 1)'\ncandidate.j.prior = 'jeffreys'"
        ))
    };
    assert!(wave("3").candidates[0].reason.contains("the same law"));
    assert_eq!(wave("1.37").candidates[0].matching, Order::Second);
}

#[test]
fn a_kink_in_one_row_rules_the_expansion_out_at_its_place() {
    let text = "parameter.b = [-inf, inf]\ncovariate.x = [-3, 1, 4]\nmodel.law.y = 'normal((b - x)^2, 1)'\ncandidate.simple = {}";
    let report = open(text, &[1.0, 2.0], "").derive(2).unwrap();
    assert_eq!(report.rows(Quantity::Delta1, Some("simple")).map(|row| row.theta).collect_vec(), [Some(2.0)]);
    assert!(report.notes.iter().any(|note| note.contains("b = 1: the Jacobian has a kink")));
}

#[test]
fn expected_and_saved_formulas_may_hold_means() {
    let verdict = |formula: &str| {
        let text = builtin("meta-analysis").replace("norm =", &format!("expect.delta2 = '{formula}'\nnorm ="));
        derive(&text).comparisons[0].verdict
    };
    assert_eq!(verdict("mean((1/(v + tau2))^2) / mean(1/(v + tau2))^2 / 2 - 1/2"), Verdict::Agree);
    assert_eq!(verdict("mean((1/(v + tau2))^2) / mean(1/(v + tau2))^2 - 1"), Verdict::Disagree);
    assert!(
        refusal(&builtin("meta-analysis").replace("norm =", "expect.delta1 = 'v'\nnorm =")).contains("outside `mean`")
    );

    for file in ["tests/designs/meta-analysis-minors.toml", "tests/designs/count-covariate.toml"] {
        let (derivation, mut saved) = (open(file, &[], ""), derive(file));
        saved.formulas.iter_mut().for_each(|formula| formula.expr = format!("({}) + 0", formula.expr));
        assert_eq!(derivation.derive_against(2, &saved).unwrap().status, Status::Done, "{file}");
        saved.formulas[0].expr += " + 0.001";
        assert_eq!(derivation.derive_against(2, &saved).unwrap().status, Status::Refuted, "{file}");
    }
}

#[test]
fn unknowns_are_solved_for_with_covariates_and_with_censoring() {
    let solved = |model: &str, candidate: &str| {
        let text = format!("parameter.t = [0, inf]\n{model}\n[candidate.family]\nunknown.k = [-5, 5]\n{candidate}");
        value(&open(&text, &[], "").solve(1).unwrap().0, Quantity::Unknown, "family")
    };
    let censored = "covariate.c = 'exponential(1)'\nmodel.law.y = 'exponential(1 / t)'\nmodel.censor.y.above = 'c'";
    assert_eq!(solved(censored, "prior = '(1 + t)^k / t'"), -0.5);
    assert_eq!(solved("covariate.x = [1, 2, 5]\nmodel.law.y = 'normal(x * t^2, 1)'", "prior = 't^k'"), 1.0);
}

/// Rows of two kinds in turn are pairs of columns, with half the n. Rows drawn at random have another third order.
#[test]
fn the_third_order_of_a_fixed_design_is_that_of_its_rows_taken_together() {
    let third = |model: &str| {
        let report =
            open(&format!("parameter.t = [0, inf]\ncandidate.simple = {{}}\n{model}"), &[], "").derive(3).unwrap();
        [Quantity::Delta3a, Quantity::Delta3b].map(|term| value(&report, term, "simple"))
    };
    let law = "model.law.y = 'normal(0, sqrt(t + 1 + 3 * g))'";
    let pairs = third("model.law = { y = 'normal(0, sqrt(t + 1))', z = 'normal(0, sqrt(t + 4))' }");
    let [fixed, drawn] =
        ["[0, 1]", "'binomial(1, 0.5)'"].map(|design| third(&format!("covariate.g = {design}\n{law}")));
    assert_abs_diff_eq!(fixed[..], pairs.map(|term| term * 8f64.sqrt())[..], epsilon = 1e-9);
    assert!((fixed[0] - drawn[0]).abs() > 0.01);
}

#[test]
fn a_repair_with_a_design_is_that_of_its_rows_taken_together() {
    let medians = |model: &str, columns: &[(&str, &[f64])]| {
        let candidates = "candidate.r = { prior = 'jeffreys', repair = 'mle' }\ncandidate.e.method = 'expansion'";
        let report = try_fit(&format!("parameter.t = [0, inf]\n{candidates}\n{model}"), columns, &[]).unwrap();
        ["r", "e"].map(|name| at_level(&report, Quantity::Quantile, name, 0.5))
    };
    let (y, z) = ([1.0, 2.5, -2.0], [3.0, -4.0, 1.0]);
    let pairs =
        medians("model.law = { y = 'normal(0, sqrt(t + 1))', z = 'normal(0, sqrt(t + 4))' }", &[("y", &y), ("z", &z)]);
    let columns = [("y", &[y, z].concat()[..]), ("v", &[1.0, 1.0, 1.0, 4.0, 4.0, 4.0])];
    let rows = medians("covariate.v = []\nmodel.law.y = 'normal(0, sqrt(t + v))'", &columns);
    assert_abs_diff_eq!(rows[..], pairs[..], epsilon = 1e-6);
}

#[test]
fn counts_have_an_information() {
    let entry = |report: &Report, name: &str| {
        report.rows(Quantity::Information, None).find(|row| row.name.as_deref() == Some(name)).unwrap().value.unwrap()
    };
    let report = derive("poisson-regression");
    assert_eq!(formula(&report, Quantity::Information, None), "mean(exposure*x^2*exp(intercept + slope*x))");
    // From SciPy, as sums of squared scores.
    assert_abs_diff_eq!(entry(&derive("tests/designs/negative-binomial.toml"), "k,k"), 0.02691152, epsilon = 1e-7);
    let censored =
        format!("{}\n", builtin("poisson-regression").replace("[model]", "[model]\ncensor.count.above = '6'"));
    assert_abs_diff_eq!(entry(&derive(&censored), "slope,slope"), 10.9426774, epsilon = 1e-6);
}
