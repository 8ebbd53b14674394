//! `solve`: the class, its members, and families with unknowns.

use fidcheck::{Builtin, Order, Quantity, Status};

use crate::{open, value};

#[test]
fn a_member_matches_and_keeps_the_users_text() {
    for (name, order) in
        [("correlation", Order::First), ("scaled-normal", Order::Second), ("heterogeneity", Order::First)]
    {
        let text = open(name, &[], "sufficient").solve(1).unwrap().1.unwrap();
        assert_eq!(open(&text, &[], "solved").derive(2).unwrap().candidates[0].matching, order, "{text}");
        assert!(Builtin::named(name).unwrap().text.lines().all(|line| text.contains(line)));
    }
}

#[test]
fn three_statistics_have_a_member_too() {
    let (report, text) = open("tests/models/three-statistics.toml", &[], "sufficient").solve(1).unwrap();
    assert_eq!(report.formulas.iter().filter(|formula| formula.quantity == Quantity::Condition).count(), 3);
    assert!(text.is_some() && report.candidates[0].matching <= Order::First, "{report}");
}

#[test]
fn the_correlation_has_no_second_order_member() {
    let (report, text) = open("correlation", &[0.5], "sufficient").solve(2).unwrap();
    assert_eq!((report.status, text), (Status::Refuted, None));
    approx::assert_relative_eq!(value(&report, Quantity::WeightRatio, "sufficient"), 9.0, max_relative = 1e-12);
}

#[test]
fn unknowns_are_found_or_said_not_to_exist() {
    let solve = |source: &str, candidate: &str, order: usize| open(source, &[], candidate).solve(order).unwrap().0;
    assert_eq!(value(&solve("tests/data/families.toml", "powers", 1), Quantity::Unknown, "powers"), -1.0);
    assert_eq!(value(&solve("gamma-weights", "powers", 2), Quantity::Unknown, "powers"), -1.0);
    assert_eq!(solve("tests/data/families.toml", "powers", 2).status, Status::Refuted);
    assert_eq!(solve("tests/data/families.toml", "rescaled", 1).status, Status::Refuted);

    let two = "parameter.p = [0, 1]\nmodel.law.x = 'exponential(p / (1 - p))'\n[candidate.beta]\nunknown.a = [-3, 3]\nunknown.b = [-3, 3]\nprior = 'p^a * (1 - p)^(b / 3)'";
    assert_eq!(
        solve(two, "beta", 1).status,
        Status::Inconclusive,
        "bounds cannot rule out b = −3, an end of its range"
    );
    assert_eq!(solve(&two.replace("b / 3", "b / 4"), "beta", 1).status, Status::Refuted);
    let found = solve(&two.replace("b / 3", "3 * b"), "beta", 1);
    assert_eq!(
        found.rows(Quantity::Unknown, Some("beta")).map(|row| row.value.unwrap()).collect::<Vec<_>>(),
        [-1.0, -1.0 / 3.0]
    );
}
