//! Claims hold on whole ranges: what fails only far out, or in a narrow place, is still caught.

use fidcheck::{Derivation, Order, Report, Settings, Standing, Status, Verdict};

use crate::open;

const LINE: &str = "parameter.t = [-inf, inf]\n";
const NORMAL: &str = "parameter.t = [-inf, inf]\nmodel.law.x = 'normal(t, 1)'\n";
const EXPONENTIAL: &str = "parameter.t = [0, inf]\nmodel.law.x = 'exponential(1 / t)'\n";

fn hard(name: &str) -> String {
    std::fs::read_to_string(format!("tests/hard/{name}.toml")).unwrap()
}

fn derive(text: &str) -> Report {
    open(text, &[], "").derive(2).unwrap()
}

fn standing(text: &str) -> Standing {
    derive(text).candidates.remove(0)
}

fn location(range: &str, mean: &str) -> Standing {
    standing(&format!("parameter.t = {range}\nmodel.law.x = 'normal({mean}, 1)'\n[candidate.own]"))
}

#[test]
fn a_fault_anywhere_in_the_ranges_is_refused() {
    let transformed = |value: &str| format!("{NORMAL}candidate.own.transform.x = '{value}'");
    let bump = "exp(-(x - t)^2 / 2) / sqrt(2 * pi) * (1 + exp(-(t - 60 * 7)^2))";
    let law = "gamma(n + (n - 5) * (n - 2) * (n - 17) / 1e6, n / t)";
    let cases = [
        (hard("five-for-n"), "not the law that the model gives `v` at n = 2"),
        (hard("other-law-near-10"), "another law than the model does, at mu = 10"),
        (hard("insufficient-past-9"), "not sufficient"),
        (hard("folds-far-out"), "not one-to-one"),
        (transformed("x + 3 * exp(-9 * (x - 777)^2)"), "such as x = 777"),
        (transformed("x - 1 / (x - 5000)"), "both sides of a pole"),
        (format!("{NORMAL}candidate.own.prior = '1 - 2 * exp(-(t + 3e5)^2)'"), "not positive at t = -300000"),
        (format!("{LINE}model.law.x = 'normal(t, 1 - t^2 / 1e8)'\n[candidate.own]"), "sd of `normal` is not positive"),
        (
            format!("{LINE}model.density.x = '{bump}'\nmodel.support.x = [-inf, inf]\n[candidate.own]"),
            "not 1, at t = 4",
        ),
        (format!("{EXPONENTIAL}statistics.m = 'mean(x)'\ncandidate.own.law.m = '{law}'"), "law is slightly off"),
    ];
    for (text, cause) in cases {
        let error = Derivation::from_text("test.toml", &text, &Settings::default()).err().expect(&text);
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn what_is_sound_on_the_whole_range_is_not_refused() {
    for value in ["1 / x", "x + sin(x) / 2 + x^3", "sinh(x - 1e6)"] {
        assert_eq!(standing(&format!("{NORMAL}candidate.own.transform.x = '{value}'")).matching, Order::Exact);
    }
}

#[test]
fn exact_needs_a_mean_that_covers_the_line_once() {
    assert_eq!(standing(&hard("half-line")).matching, Order::Second);
    assert_eq!(location("[-inf, inf]", "1000 * tanh(t / 1000)").matching, Order::Second);
    for twice in [standing(&hard("turns-back")), location("['-pi / 2', '3 * pi / 2']", "tan(t)")] {
        assert!(twice.matching == Order::Unknown && twice.reason.contains("the same law"), "{}", twice.reason);
    }
    for once in [location("[-inf, inf]", "sinh(t) + t^3"), location("[1, inf]", "log(log(t))")] {
        assert!(once.matching == Order::Exact && once.reason.ends_with("(proved)"), "{}", once.reason);
    }
}

#[test]
fn a_prior_that_is_flat_but_for_one_place_does_not_match() {
    assert_eq!(standing(&hard("bump-at-100")).matching, Order::None);
    for prior in ["1 + exp(-1e4 * (t - 123456.7 * 7)^2)", "2 + tanh(50 * (t + 3e7))", "1 + (1 + (t - 4321 * 77)^2)^-8"]
    {
        assert_eq!(standing(&format!("{NORMAL}candidate.own.prior = '{prior}'")).matching, Order::None, "{prior}");
    }
}

#[test]
fn what_rests_on_a_sampled_claim_is_not_called_proved() {
    // Algebra does not see that this is 1.
    let one = "(sin(t)^2 + sin(t + pi / 2)^2)";
    let hidden = standing(&format!("{NORMAL}candidate.own.law.x = 'normal(t, {one})'"));
    assert!(hidden.reason.contains("seen numerically for t from") && !hidden.reason.contains("proved"), "{hidden:?}");
}

#[test]
fn formulas_that_differ_only_far_out_differ() {
    let expecting = |formula: &str| {
        derive(&format!("{EXPONENTIAL}candidate.own = {{ prior = '1', expect.delta1 = '{formula}' }}")).comparisons[0]
            .verdict
    };
    assert_eq!(expecting("1 + 1 / (1 + (1e5 / t)^20)"), Verdict::Disagree);
    assert_eq!(expecting("1 + 1e-30 * sqrt(1e6 - t)"), Verdict::Disagree);
    assert_eq!(expecting("sin(t)^2 + sin(t + pi / 2)^2"), Verdict::Agree);
    assert_eq!(expecting("integral(u^(-1.001), u, 1, inf) / 1000"), Verdict::Inconclusive);

    let bump = hard("bump-at-100");
    assert_eq!(derive(&(bump.clone() + "candidate.informed.expect.delta1 = '0'")).status, Status::Refuted);
    let against = |old: &str, new: &str| open(new, &[], "").derive_against(2, &derive(old)).unwrap().status;
    assert_eq!(against(&bump.replace("20 *", "0 *"), &bump), Status::Refuted);
    let in_units = |sd: &str| format!("{LINE}model.law.x = 'normal(t, {sd})'\n[candidate.own]");
    assert_eq!(against(&in_units("1e9"), &in_units("2e9")), Status::Refuted);
}

#[test]
fn stored_formulas_with_inner_integrals_still_agree() {
    let saved = fidcheck::read_report("tests/stored/integrals.json".as_ref()).unwrap();
    let report = open("gamma-shape", &[1.0], "simple").derive_against(2, &saved).unwrap();
    assert_eq!((report.status, report.comparisons.len()), (Status::Done, 6), "{report}");
}

#[test]
fn no_solution_is_said_only_where_it_is_proved() {
    let solve = |text: &str| open(text, &[], "").solve(1).unwrap().0;
    assert_eq!(solve(&hard("no-constant-serves")).status, Status::Refuted);
    let circle = solve(&hard("circle"));
    assert!(circle.status == Status::Inconclusive && !circle.to_string().contains("no solution"), "{circle}");
    for (prior, range, k) in
        [("exp((k - 1234.5) * t)", "inf", 1234.5), ("1 + (k - 0.3)^2 * exp(-(t - 50)^2)", "2", 0.3)]
    {
        let report =
            solve(&format!("{NORMAL}candidate.own = {{ prior = '{prior}', unknown.k = [-{range}, {range}] }}"));
        assert_eq!(crate::value(&report, fidcheck::Quantity::Unknown, "own"), k);
    }
}
