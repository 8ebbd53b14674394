//! The one place where a formula meets a measurement.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::evidence::{Contest, Goal, Layout, Measure, Measured, Measurement, Reading, Route, Study, Witness, measure};
use crate::format::significant;
use crate::numeric::special::kolmogorov_p_value;

/// A gap within this many standard errors is chance.
const CHANCE: f64 = 4.0;
/// A gap past this many needs no second look, if the measurement bears out another formula.
const PLAIN: f64 = 15.0;
/// On a further look, a gap past this many refutes.
const CONFIRMED: f64 = 5.0;
/// A measurement that bears out no formula is made this often, on ever larger samples.
const LOOKS: usize = 3;
/// An edge is out of the way once it is this many standard errors off.
const CLEAR: f64 = 6.0;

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
    /// The error of that value, from rounding or quadrature.
    pub error: f64,
}

pub struct Judgement {
    pub measured: Measured,
    /// The largest sample that it was measured on.
    pub size: usize,
    pub verdict: Verdict,
    /// For an agreement, the largest mistake that is still possible.
    pub could_hide: Option<f64>,
    /// If it is inconclusive: why, and what to do.
    pub reason: Option<String>,
}

/// The claims at one point, and the measurements so far.
struct Trial<'a> {
    contest: &'a Contest<'a>,
    truth: &'a [f64],
    claims: &'a [Claim],
    goal: Goal,
    looks: Vec<Measurement>,
}

/// Measures, and measures again with fresh replicates and larger samples while any gap is doubtful.
/// The first measurement comes back too.
pub fn judge(contest: &Contest, truth: &[f64], goal: Goal, claims: &[Claim]) -> Result<(Vec<Judgement>, Measurement)> {
    let mut trial = Trial { contest, truth, claims, goal, looks: vec![measure(contest, truth, goal)?] };
    let mut judgements = claims.iter().map(|claim| trial.decide(claim)).collect_vec();
    while judgements.iter().any(Option::is_none) {
        let open = claims.iter().zip(&judgements).filter(|(_, judgement)| judgement.is_none());
        let from = open.map(|(claim, _)| trial.next_start(claim)).max().unwrap_or(0);
        let further = Goal { attempt: trial.looks.len() as u64, budget: trial.budget_left(), from, ..goal };
        trial.looks.push(measure(contest, truth, further)?);
        for (claim, judgement) in claims.iter().zip(&mut judgements).filter(|(_, judgement)| judgement.is_none()) {
            *judgement = trial.decide(claim);
        }
    }
    Ok((judgements.into_iter().flatten().collect(), trial.looks.swap_remove(0)))
}

impl Trial<'_> {
    fn latest(&self) -> &Measurement {
        &self.looks[self.looks.len() - 1]
    }

    fn reading(&self, claim: &Claim) -> &Reading {
        &self.latest().readings[claim.recipe]
    }

    fn budget_left(&self) -> Option<u64> {
        self.goal.budget.map(|budget| budget.saturating_sub(self.looks.iter().map(|look| look.replicates).sum()))
    }

    /// An extrapolation's error can look small by accident, so no gap is judged against less than a share of the precision.
    fn error(&self, measured: Measured, claim: &Claim) -> f64 {
        let least = self.goal.precision / if self.latest().route == Route::Exact { 300.0 } else { 30.0 };
        measured.error().hypot(least).hypot(claim.error)
    }

    fn gap(&self, measured: Measured, claim: &Claim) -> f64 {
        (measured.value - claim.value) / self.error(measured, claim)
    }

    /// Whether the latest look bears out some formula for the same term. Only in the asymptotic regime could it.
    fn is_explained(&self, claim: &Claim) -> bool {
        let measured = self.reading(claim).terms[claim.term];
        let mut rivals = self.claims.iter().filter(|other| (other.recipe, other.term) == (claim.recipe, claim.term));
        rivals.any(|rival| self.gap(measured, rival).abs() < CHANCE)
    }

    fn next_start(&self, claim: &Claim) -> usize {
        let far = if self.latest().route == Route::Exact { 8 } else { 4 };
        self.reading(claim).sizes[0] * if self.is_explained(claim) { 2 } else { far }
    }

    /// Whether the largest sample sees the model as the expansion does. Rare observations, or detail in the density
    /// that is finer than its width, can leave the moments on a plateau that has nothing to do with their limit.
    fn has_resolved(&self, claim: &Claim, measured: Measured) -> bool {
        let (top, slack) = (self.reading(claim).top(), (measured.value - claim.value).abs() / 4.0);
        let witness = Witness::new(self.contest.model, self.truth);
        top as f64 >= self.latest().onset
            && witness.is_smooth(&self.contest.recipes[claim.recipe], self.contest.interests[0], top, slack)
    }

    /// None if it takes another look.
    fn decide(&self, claim: &Claim) -> Option<Judgement> {
        let (reading, precision, first) = (self.reading(claim), self.goal.precision, &self.looks[0]);
        let earlier = self.looks.iter().nth_back(1).map(|look| look.readings[claim.recipe].terms[claim.term]);
        let own = reading.terms[claim.term];
        let measured =
            earlier.filter(|_| self.gap(own, claim).abs() >= CHANCE).map_or(own, |earlier| own.after(earlier));
        let (gap, is_explained) = (self.gap(measured, claim), self.is_explained(claim));
        let is_confirmed = gap.abs() > CONFIRMED && earlier.is_some_and(|earlier| gap * self.gap(earlier, claim) > 0.0);
        let has_climbed = self.looks.len() == LOOKS && reading.top() >= 4 * first.readings[claim.recipe].top();
        let can_afford = self.budget_left().is_none_or(|left| left >= first.replicates.min(20_000));
        let outcome = if !self.latest().is_reliable() || !reading.has_settled(claim.term, precision) || gap.is_nan() {
            Err(self.shortfall(claim, measured))
        } else if gap.abs() < CHANCE {
            let is_precise = measured.error().hypot(claim.error) <= precision;
            if is_precise { Ok(Verdict::Agree) } else { Err(self.shortfall(claim, measured)) }
        } else if is_explained && (gap.abs() >= PLAIN || is_confirmed)
            || is_confirmed && has_climbed && self.has_resolved(claim, measured)
        {
            Ok(Verdict::Disagree)
        } else if self.looks.len() >= if is_explained { 2 } else { LOOKS } {
            Err(if is_confirmed {
                self.delay(reading)
            } else {
                "the gap is too large for chance, and too small to refute; ask for a finer `precision`".into()
            })
        } else if can_afford {
            return None;
        } else {
            Err("the gap is too large for chance, and no replicates are left to confirm it; allow more `reps`".into())
        };
        let could_hide = (measured.value - claim.value).abs() + CHANCE * self.error(measured, claim);
        Some(Judgement {
            measured,
            size: reading.top(),
            verdict: *outcome.as_ref().unwrap_or(&Verdict::Inconclusive),
            could_hide: (outcome == Ok(Verdict::Agree)).then_some(could_hide),
            reason: outcome.err(),
        })
    }

    /// What keeps a measurement from the precision, by the largest part of its error.
    fn shortfall(&self, claim: &Claim, measured: Measured) -> String {
        let (look, reading, precision) = (self.latest(), self.reading(claim), self.goal.precision);
        let is_late = !reading.has_settled(claim.term, precision) || measured.bias() > measured.noise;
        let is_near_end = look.edge.clearance * (reading.top() as f64).sqrt() < CLEAR;
        let is_blurred = measured.rounding > measured.error() / 2.0 && !is_near_end;
        if reading.failures.share > 0.0 && (measured.value.is_nan() || measured.hidden > measured.error() / 3.0) {
            reading.failures.to_string()
        } else if !look.is_reliable() && !is_near_end {
            let least = 2000 * reading.sizes.len();
            format!("there are too few replicates to trust their errors; allow `reps` of {least} at the very least")
        } else if claim.error > measured.error() && !is_late {
            "the formula's own value is not known to this precision; ask for a coarser `precision`".into()
        } else if is_blurred && self.truth.len() > 5 {
            "H is found by sampling past five dimensions, and that or rounding leaves more error than this precision; \
             ask for a coarser `precision`, or use `simulate`"
                .into()
        } else if is_blurred {
            "rounding leaves more error than this precision; centre and scale the model, or ask for a coarser `precision`".into()
        } else if is_late || is_near_end || look.onset > reading.top() as f64 {
            self.delay(reading)
        } else if look.route == Route::Exact {
            "a kink or rounding leaves more noise in the integral than this precision; ask for a coarser `precision`"
                .into()
        } else if self.goal.budget.is_some() {
            "the replicates ran out before this precision; allow more `reps`, or ask for a coarser `precision`".into()
        } else {
            "this precision takes more than the default work; ask for a coarser `precision`, or set a large `reps`"
                .into()
        }
    }

    /// Why the largest samples are not shown to be large enough.
    fn delay(&self, reading: &Reading) -> String {
        let (look, top) = (self.latest(), reading.top());
        let cause = if look.edge.clearance * (reading.sizes[0] as f64).sqrt() < CLEAR && !look.was_held {
            let needed = significant((CLEAR / look.edge.clearance).powi(2), 1);
            format!("{} cuts the density off until n is about {needed}; check a point farther from it", look.edge.name)
        } else if look.was_held {
            "larger samples would take more work than is allowed; set a large `reps`".into()
        } else if look.onset > reading.sizes[0] as f64 {
            let needed = significant(look.onset, 1);
            format!("rare observations rule the likelihood until n is about {needed}; use `simulate` at your own n")
        } else {
            "a second mode, a heavy tail, or a kink or fine detail nearby can delay it; \
             check another point, or use `simulate` at your own n"
                .into()
        };
        format!("the expansion is not seen to hold to this precision by n = {top}: {cause}")
    }
}

/// Tests whether the one recipe's H(θ0) is uniform at this sample size. Returns the p-value, and the verdict or why there is none.
pub fn uniformity(contest: &Contest, truth: &[f64], n: usize, goal: Goal) -> Result<(f64, Result<Verdict, String>)> {
    const ENOUGH: u64 = 40_000;
    const UNLIKELY: f64 = 1e-4;
    let layout = Layout::new(&(1..100).map(|step| f64::from(step) / 100.0).collect_vec(), &[Measure::Coverage]);
    let replicates = goal.budget.map_or(ENOUGH, |budget| budget.min(ENOUGH));
    let test = |seed: u64| -> Result<_> {
        let study = Study {
            contest: contest.clone(),
            cells: vec![(truth.to_vec(), n)],
            layout: layout.clone(),
            replicates,
            seed,
        };
        let tally = study.run(study.share(1, 1), |_| Ok(()))?.tallies.remove(0).remove(0);
        // The replicates with no answer are put wherever they bring H closest to uniform.
        let distance = |(hits, level): (&u64, &f64)| {
            let [least, most] = [*hits, hits + tally.failures].map(|hits| hits as f64 / replicates as f64);
            (least - level).max(level - most)
        };
        let distance = tally.hits.iter().zip(&layout.counted).map(distance).fold(0.0, f64::max);
        Ok((kolmogorov_p_value(distance, replicates as f64), tally.failing()))
    };
    let first = test(goal.seed)?;
    let (p_value, failures) = if first.0 < UNLIKELY { test(!goal.seed)? } else { first };
    Ok(if p_value < UNLIKELY {
        (p_value, Ok(Verdict::Disagree))
    } else if failures.outweigh(0.5 / (replicates as f64).sqrt()) {
        (f64::NAN, Err(failures.to_string()))
    } else if replicates < ENOUGH {
        (p_value, Err(format!("the test of uniformity takes {ENOUGH} replicates; allow that many `reps`")))
    } else {
        (p_value, Ok(Verdict::Agree))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::recipes;
    use crate::methods::Recipe;
    use crate::model::{Calibration, Model};
    use crate::{Derivation, Settings};

    /// The verdicts on lone claims: for each, the index of a term and its value.
    fn verdicts(name: &str, candidate: &str, truth: &[f64], order: usize, values: &[(usize, f64)]) -> Vec<Verdict> {
        let settings = Settings { candidates: vec![candidate.into()], ..Settings::default() };
        let model = Derivation::open(name, &settings).unwrap().model;
        verdicts_on(&model, &recipes(&model), truth, order, values)
    }

    fn verdicts_on(
        model: &Model,
        recipes: &[Recipe],
        truth: &[f64],
        order: usize,
        values: &[(usize, f64)],
    ) -> Vec<Verdict> {
        let (contest, _) = Contest::by_route(model, recipes).remove(0);
        let goal = Goal { order, precision: 0.01, budget: None, seed: 1, attempt: 0, from: 0 };
        let claims = values.iter().map(|&(term, value)| Claim { recipe: 0, term, value, error: 1e-7 }).collect_vec();
        judge(&contest.about(&model.interests[0]), truth, goal, &claims)
            .unwrap()
            .0
            .into_iter()
            .map(|judgement| judgement.verdict)
            .collect()
    }

    #[test]
    fn a_wrong_formula_is_refuted_with_no_right_one_beside_it() {
        let expected = [Verdict::Agree, Verdict::Disagree];
        assert_eq!(verdicts("correlation", "matched", &[0.5], 2, &[(0, 0.0), (1, -0.287)]), expected);
        assert_eq!(verdicts("correlation", "simple", &[0.5], 2, &[(0, -0.268_328), (1, 0.0)]), expected);
    }

    #[test]
    fn so_is_one_with_a_nuisance_parameter() {
        let expected = [Verdict::Agree, Verdict::Disagree];
        assert_eq!(verdicts("weibull", "simple", &[1.5, 2.0], 2, &[(0, 0.0), (1, 0.3)]), expected);
        assert_eq!(verdicts("lognormal-mean", "simple", &[0.0, 1.5], 2, &[(0, 0.242_116), (1, -0.17)]), expected);
    }

    #[test]
    fn a_wrong_calibration_is_refuted() {
        for (name, parent, truth) in [("correlation", "simple", &[0.5][..]), ("lognormal-mean", "simple", &[0.0, 1.5])]
        {
            let text = crate::Builtin::named(name).unwrap().text;
            let text = format!("{text}\n[candidate.tuned]\nfrom = \"{parent}\"\ncalibrate = true\n");
            let settings = Settings { candidates: vec!["tuned".into()], ..Settings::default() };
            let model = Derivation::from_text(name, &text, &settings).unwrap().model;
            let with = |change: fn(&mut Calibration)| {
                let mut recipes = recipes(&model);
                let Recipe::Jacobian(target) = &mut recipes[0] else { unreachable!() };
                change(&mut target.calibrations[0]);
                verdicts_on(&model, &recipes, truth, 2, &[(0, 0.0), (1, 0.0)])
            };
            assert_eq!(with(|_| {}), [Verdict::Agree, Verdict::Agree], "{name}");
            assert_eq!(with(|own| own.stretch = &own.stretch / 2), [Verdict::Agree, Verdict::Disagree], "{name}");
            assert_eq!(with(|own| own.shift = &own.shift / 2)[0], Verdict::Disagree, "{name}");
        }
    }

    /// At ρ = 1/2, C = ρ(1 − ρ²)²/(3(1 + ρ²)^4.5), Δ3a = C(3 + ρ²) and Δ3b = −4C(3 − ρ²).
    #[test]
    fn a_third_order_term_that_is_off_by_a_fiftieth_is_refuted() {
        let c = 0.5 * 0.5625 / (3.0 * 1.25f64.powf(4.5));
        assert_eq!(
            verdicts("correlation", "matched", &[0.5], 3, &[(2, 3.25 * c), (3, -11.0 * c * 1.02)]),
            [Verdict::Agree, Verdict::Disagree]
        );
    }
}
