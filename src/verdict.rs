//! The one place where a formula meets a measurement.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::evidence::{Contest, Goal, Layout, Measure, Measured, Measurement, Study, measure};
use crate::numeric::special::kolmogorov_p_value;

/// A gap within this many standard errors is chance.
const CHANCE: f64 = 4.0;
/// A gap past this many needs no second look.
const PLAIN: f64 = 15.0;
/// On a second look, a gap past this many refutes.
const CONFIRMED: f64 = 5.0;
/// The error of a formula's own value, which may come from quadrature.
const ROUNDING: f64 = 1e-7;

/// What the evidence says of a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The gap is within chance, and the error within the precision.
    Agree,
    /// Neither of the others can be said.
    Inconclusive,
    /// The gap is too large for chance.
    Disagree,
}

/// A formula's value, with the recipe and the index of the term that it is for.
pub struct Claim {
    pub recipe: usize,
    pub term: usize,
    pub value: f64,
}

pub struct Judgement {
    pub measured: Measured,
    pub verdict: Verdict,
    /// For an agreement, the largest mistake that is still possible.
    pub could_hide: Option<f64>,
}

/// Measures, and measures again with fresh replicates and larger samples if any gap is doubtful.
pub fn judge(contest: &Contest, truth: f64, goal: Goal, claims: &[Claim]) -> Result<(Vec<Judgement>, Measurement)> {
    let of = |measurement: &Measurement, claim: &Claim| measurement.terms[claim.recipe][claim.term];
    // An extrapolation's error can look small by accident, so no gap is judged against less than a share of the precision.
    let least = ROUNDING.max(goal.precision / if contest.equation.of_statistics { 300.0 } else { 30.0 });
    let error = |measured: Measured| measured.error().hypot(least);
    let gap = |measurement: &Measurement, claim: &Claim| {
        (of(measurement, claim).value - claim.value) / error(of(measurement, claim))
    };
    let first = measure(contest, truth, goal)?;
    let is_doubtful = |claim: &Claim| (CHANCE..PLAIN).contains(&gap(&first, claim).abs());
    let budget = goal.budget.map(|budget| budget.saturating_sub(first.replicates));
    let can_look_again = budget.is_none_or(|left| left >= first.replicates.min(20_000));
    let second = (can_look_again && claims.iter().any(is_doubtful))
        .then(|| measure(contest, truth, Goal { attempt: 1, budget, ..goal }))
        .transpose()?;
    let judge = |claim: &Claim| {
        let again = second.as_ref().filter(|_| is_doubtful(claim));
        let (measured, now, before) =
            (of(again.unwrap_or(&first), claim), gap(again.unwrap_or(&first), claim), gap(&first, claim));
        let verdict = match now.abs() {
            // The error of a few replicates is itself too uncertain to act on.
            _ if !first.is_reliable() => Verdict::Inconclusive,
            size if size >= PLAIN || (again.is_some() && size > CONFIRMED && now * before > 0.0) => Verdict::Disagree,
            size if size < CHANCE && measured.error() <= goal.precision => Verdict::Agree,
            _ => Verdict::Inconclusive,
        };
        Judgement {
            measured,
            verdict,
            could_hide: (verdict == Verdict::Agree)
                .then(|| (measured.value - claim.value).abs() + CHANCE * error(measured)),
        }
    };
    Ok((claims.iter().map(judge).collect(), first))
}

/// Tests whether the one recipe's H(θ0) is uniform at this sample size. Returns the p-value.
pub fn uniformity(contest: &Contest, truth: f64, n: usize, goal: Goal) -> Result<(f64, Verdict)> {
    const ENOUGH: u64 = 40_000;
    let layout = Layout::new(&(1..100).map(|step| f64::from(step) / 100.0).collect_vec(), &[Measure::Coverage]);
    let replicates = goal.budget.map_or(ENOUGH, |budget| budget.min(ENOUGH));
    let p_value = |seed: u64| -> Result<f64> {
        let study =
            Study { contest: contest.clone(), cells: vec![(vec![truth], n)], layout: layout.clone(), replicates, seed };
        let tally = study.run(study.share(1, 1), |_| Ok(()))?.tallies.remove(0).remove(0);
        let distance = tally
            .hits
            .iter()
            .zip(&layout.counted)
            .map(|(hits, level)| (*hits as f64 / tally.answered as f64 - level).abs())
            .fold(0.0, f64::max);
        Ok(if tally.failures * 1000 > replicates {
            f64::NAN
        } else {
            kolmogorov_p_value(distance, tally.answered as f64)
        })
    };
    let first = p_value(goal.seed)?;
    let last = if first < 1e-4 { p_value(!goal.seed)? } else { first };
    Ok((
        last,
        if last < 1e-4 {
            Verdict::Disagree
        } else if last >= 1e-4 && replicates == ENOUGH {
            Verdict::Agree
        } else {
            Verdict::Inconclusive
        },
    ))
}
