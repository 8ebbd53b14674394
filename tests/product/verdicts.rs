//! A right formula is never refuted where the expansion sets in late, and what is inconclusive says why.

use fidcheck::{Builtin, CheckOptions, Quantity, Report, Status, Verdict};

use crate::open;

fn check(source: &str, at: f64, candidates: &str) -> Report {
    open(source, &[at], candidates).check(&CheckOptions::default()).unwrap()
}

/// Δ2 is inconclusive for this cause, in its row and in a note, and no error bar misses the right value.
fn assert_held_back(report: &Report, cause: &str) {
    assert_eq!(report.status, Status::Inconclusive, "{report}");
    let reason = report.results.iter().find(|row| row.quantity == Quantity::Delta2).unwrap().reason.as_ref().unwrap();
    assert!(reason.contains(cause) && report.notes.iter().any(|note| note.contains(reason)), "{report}");
    for row in report.results.iter().filter(|row| row.verdict.is_some()) {
        assert!(row.verdict != Some(Verdict::Disagree), "{row:?}");
        assert_eq!(row.verdict == Some(Verdict::Inconclusive), row.reason.is_some(), "{row:?}");
        let gap = row.value.zip(row.derived).map(|(measured, derived)| (measured - derived).abs());
        assert!(gap.is_none_or(|gap| gap < 4.0 * row.error.unwrap()), "{row:?}");
    }
}

#[test]
fn near_an_end_of_the_range_nothing_is_refuted() {
    for (at, candidate) in [(0.005, "jeffreys"), (1e-7, "matched"), (0.002, "simple")] {
        assert_held_back(&check("heterogeneity", at, candidate), "an end of the range");
    }
    let bounded = "parameter.t = [-1, 1]\nmodel.law.x = 'normal(t, 1)'\ncandidate.flat.prior = '1'";
    assert_held_back(&check(bounded, 0.999, ""), "an end of the range");
}

#[test]
fn a_ladder_that_gets_clear_of_the_end_agrees() {
    assert_eq!(check("heterogeneity", 0.1, "jeffreys,matched").status, Status::Done);
    assert_eq!(check("correlation", 0.999, "").status, Status::Done);
}

/// The sign of t is told by y alone, and hardly at all.
const TWO_SIGNS: &str = "parameter.t = [-inf, inf]
model.noise = { z = 'normal(0, 1)', w = 'normal(0, 1)' }
model.data = { x = 't^2 + z', y = 't + 5000 * w' }
statistics = { a = 'mean(x)', b = 'mean(y)' }
candidate.means.law = { a = 'normal(t^2, 1 / sqrt(n))', b = 'normal(t, 5000 / sqrt(n))' }
candidate.flat.prior = '1'";

#[test]
fn a_second_mode_that_lingers_refutes_nothing() {
    assert_held_back(&check(TWO_SIGNS, 2.0, "flat"), "second mode");
}

/// Until the density is narrower than the ripples, every moment is that of a flat prior.
#[test]
fn a_plateau_before_the_limit_refutes_nothing() {
    let text = "parameter.t = [-inf, inf]
        model.law.x = 'normal(t, 1)'
        statistics.m = 'mean(x)'
        candidate.means.law.m = 'normal(t, 1 / sqrt(n))'
        candidate.rippled.prior = '1 + sin(3000 * t) / 1e7'";
    let report = check(text, 0.1, "rippled");
    assert!(report.results.iter().all(|row| row.verdict != Some(Verdict::Disagree)), "{report}");
    assert_eq!(report.status, Status::Inconclusive, "{report}");
}

#[test]
fn a_wrong_formula_is_still_refuted_near_an_end() {
    let text = Builtin::named("heterogeneity").unwrap().text.to_string()
        + "[candidate.wrong]\nprior = 'jeffreys'\nexpect.delta2 = '0'";
    let report = check(&text, 0.1, "wrong");
    assert_eq!(report.rows(Quantity::ExpectDelta2, Some("wrong")).next().unwrap().verdict, Some(Verdict::Disagree));
}

/// Their normal forms put a minus sign among the factors that are free of the parameter.
#[test]
fn a_jacobian_keeps_its_sign() {
    assert_eq!(check("tests/hard/equicorrelation.toml", 0.4, "squares,inverted,euclid").status, Status::Done);
    assert_eq!(check("tests/hard/split-exponentials.toml", 0.3, "").status, Status::Done);
    let third = CheckOptions { order: 3, ..CheckOptions::default() };
    assert_eq!(
        open("tests/hard/split-exponentials.toml", &[], "sums,inverted").check(&third).unwrap().status,
        Status::Done
    );
}

/// With one bump left out of the controls' means, the measurement would be biased or far noisier.
#[test]
fn control_variates_see_both_bumps_of_a_density() {
    let unlike = "parameter.t = [-inf, inf]
        model.density.x = '(3 * exp(-(x - t)^2 / 2) + exp(-(x - t - 1000)^2 / 8) / 2) / (4 * sqrt(2 * pi))'
        model.support.x = [-inf, inf]
        candidate.tilted.prior = 'exp(t)'";
    for source in ["tests/hard/far-bump.toml", unlike] {
        let options = CheckOptions { reps: Some(40_000), ..CheckOptions::default() };
        let report = open(source, &[0.0], "").check(&options).unwrap();
        assert_eq!(report.status, Status::Done, "{report}");
        assert!(report.notes.iter().all(|note| !note.contains("no independent witness")), "{report}");
    }
}

#[test]
fn other_obstacles_are_named() {
    assert_held_back(&check("uniform-square", 2.0, ""), "the support moves");
    assert_held_back(&check("tests/hard/beta-at-one.toml", 0.1, ""), "round to an end of the support");
    let few = CheckOptions { reps: Some(300), ..CheckOptions::default() };
    assert_held_back(&open("correlation", &[0.5], "simple").check(&few).unwrap(), "too few replicates");
}
