//! Holds the slopes, and the J_n that the evidence integrates, to finite differences.
//!
//! The Δ formulas hold for any J, so coverage alone would confirm a wrong one. Both sides of each comparison are
//! intervals that allow for their rounding, and only intervals that lie apart are a mismatch.

mod motion;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use itertools::Itertools;

use super::cell::stream;
use super::cumulants::Monomials;
use super::keys_of;
use crate::expr::{Expr, Func, Name, Values};
use crate::format::significant;
use crate::kernel::Evaluator;
use crate::methods::Recipe;
use crate::model::{Equation, Form, Jacobian, Model, Sampler, Target, Terms, hide_means, size_name};
use crate::numeric::{Interval, Row};
use crate::spec::Norm;
use motion::Motion;

/// So many data sets of this size are drawn.
const SETS: usize = 4;
const SIZE: usize = 8;
/// A comparison counts as made if both sides are known to this share of their size.
const SHARP: f64 = 1e-2;

pub enum Testimony {
    Holds,
    /// With an example.
    Differs(String),
    /// With the reason.
    Unavailable(String),
}

/// Data sets drawn at one point, and what is known of them at that value of θ and one on each side.
pub struct Witness<'a> {
    model: &'a Model,
    /// The columns of each observation.
    observations: Vec<Values>,
    thetas: [f64; 3],
    /// About the standard error of one observation.
    unit: f64,
    /// A change of θ that one observation begins to notice, and that stays in the range.
    stride: f64,
    motions: Vec<(Arc<Equation>, [Motion; 3])>,
    information: Option<[Interval; 3]>,
}

/// A formula's value, with ample room for its rounding and quadrature.
fn loosely(value: Interval) -> Interval {
    let middle = value.low.midpoint(value.high);
    Interval::around(middle, 8.0 * value.width() + 1e-6 * middle.abs())
}

fn are_apart(a: Interval, b: Interval) -> bool {
    a.high < b.low || b.high < a.low
}

fn total(parts: impl Iterator<Item = Interval>) -> Interval {
    parts.fold(Interval::at(0.0), |sum, part| sum + part)
}

fn shown(value: Interval) -> String {
    significant(value.low.midpoint(value.high), 6)
}

/// A repair's factor is witnessed by the Δ2 that it leaves.
fn unrepaired(target: &Target) -> Expr {
    target.jacobian.rewrite(&mut |part| part.argument_of(Func::Bend).map(|_| 1.into()))
}

fn joined(known: &Values, more: &Values) -> Evaluator {
    Evaluator::new(known.iter().chain(more).map(|(name, value)| (*name, *value)).collect())
}

/// An expression in the means of a data set.
fn on_sample(expr: &Expr, known: &Values, sample: &[Values]) -> Interval {
    let (outer, means) = hide_means(expr);
    let count = Interval::at(sample.len() as f64);
    let aggregate = |part: &Expr| {
        let values = sample.iter().map(|row| joined(known, row).enclosure(&part.node().children()[0])).collect_vec();
        let mean = total(values.iter().copied()) * count.recip();
        let squares = || total(values.iter().map(|value| (*value - mean).powi(2)));
        match part.argument_of(Func::Sd) {
            Some(_) => (squares() * (count - Interval::at(1.0)).recip()).pow(Interval::at(0.5)),
            None => mean,
        }
    };
    let means = means.iter().map(|(name, part)| (*name, aggregate(part))).collect_vec();
    let at = |end: fn(Interval) -> f64| {
        joined(known, &means.iter().map(|(name, mean)| (*name, end(*mean))).collect()).enclosure(&outer)
    };
    at(|mean| mean.low).hull(at(|mean| mean.high))
}

impl<'a> Witness<'a> {
    pub fn new(model: &'a Model, point: &[f64]) -> Self {
        let truth = point[0];
        let (equation, known, range) = (&model.equation, model.frame.values_at(point), model.frame.range());
        let mut sampler = Sampler::new(&equation.draws, &equation.generated, &[], &known);
        let columns = sampler.draw(&mut stream(&keys_of(point))).outputs().copied().collect_vec();
        let observation =
            |lane: usize| equation.columns.iter().zip(&columns).map(|(name, row)| (*name, row[lane])).collect();
        let observations: Vec<Values> = (0..SETS * SIZE).map(observation).collect();

        let middle = |expr: &Expr| {
            let sizes =
                observations.iter().map(|row| joined(&known, row).value(expr).abs()).filter(|size| size.is_finite());
            sizes.sorted_by(f64::total_cmp).nth(SETS * SIZE * 3 / 4).unwrap_or(f64::NAN)
        };
        let unit = 1.0 / middle(&equation.log_density.diff(model.theta()));
        let mut stride = unit / 4.0;
        if equation.support_moves {
            // The data must stay inside the support.
            let reach = |gap: &Expr| middle(&(gap / gap.diff(model.theta()))) / 100.0;
            stride = equation.constraints.iter().filter(|gap| gap.has(model.theta())).map(reach).fold(stride, f64::min);
        }
        let stride = stride.min((truth - range.low).min(range.high - truth) / 3.0);
        let stride = if stride.is_normal() { stride } else { 1.0 };
        let thetas = [truth, truth - stride, truth + stride];
        Self { model, observations, thetas, unit, stride, motions: Vec::new(), information: None }
    }

    /// The constants, n and θ.
    fn known(&self, theta: f64) -> Values {
        let mut known = self.model.frame.values_at(&[theta]);
        known.insert(size_name(), SIZE as f64);
        known
    }

    fn statistics(&self, sample: &[Values]) -> Values {
        let value = |definition: &Expr| on_sample(definition, &self.known(self.thetas[0]), sample);
        let statistics = self.model.statistics.iter().map(|(name, definition)| (*name, value(definition)));
        statistics.map(|(name, value)| (name, value.low.midpoint(value.high))).collect()
    }

    /// The equation's own observations: one for each data set, if it is for statistics.
    fn rows(&self, equation: &Equation) -> Vec<Values> {
        match equation.of_statistics {
            true => self.observations.chunks(SIZE).map(|sample| self.statistics(sample)).collect(),
            false => self.observations.clone(),
        }
    }

    /// `target` is the candidate's J_n as the evidence takes it, on the raw data or on statistics.
    pub fn examine(&mut self, jacobian: &Jacobian, target: &Target) -> Testimony {
        let own: [Vec<Interval>; 3] = match &jacobian.form {
            Form::Terms(terms) => {
                let index = self.follow(&terms.equation);
                if let Some(example) = self.wrong_slope(&terms.equation, &self.motions[index].1) {
                    return Testimony::Differs(example);
                }
                std::array::from_fn(|point| self.assembled(terms, point, &self.motions[index].1[point]))
            }
            Form::Given(given) => std::array::from_fn(|point| {
                self.values(&self.model.in_means(given), self.thetas[point]).map(loosely).collect()
            }),
            Form::Jeffreys => {
                let information =
                    self.information.unwrap_or_else(|| std::array::from_fn(|point| self.score_variance(point)));
                self.information.insert(information).map(|information| vec![information.pow(Interval::at(0.5)); SETS])
            }
        };
        let unrepaired = unrepaired(target);
        let used: [Vec<Interval>; 3] =
            std::array::from_fn(|point| self.values(&unrepaired, self.thetas[point]).map(loosely).collect());
        let source = match jacobian.form {
            Form::Terms(_) => "finite differences of the equation give",
            Form::Given(_) => "the file's own formula gives",
            Form::Jeffreys => "the variance of the differenced score gives",
        };
        let ratios = itertools::iproduct!(1..3, 0..SETS)
            .map(|(point, set)| (point, [&used, &own].map(|values| values[point][set] * values[0][set].recip())))
            .collect_vec();
        let (theta, [truth, ..]) = (self.model.theta(), self.thetas);
        if let [(point, [used, own]), _, ..] = ratios.iter().filter(|(_, [a, b])| are_apart(*a, *b)).collect_vec()[..] {
            let (to, used, own) = (significant(self.thetas[*point], 12), shown(*used), shown(*own));
            Testimony::Differs(format!(
                "from {theta} = {truth} to {to}, the J_n in use changes by a factor of {used} on a drawn data set, but {source} {own}"
            ))
        } else if used[0].iter().all(|value| value.high < 0.0) {
            Testimony::Differs(format!("at {theta} = {truth} the J_n in use is negative"))
        } else if ratios.iter().filter(|(_, pair)| pair.iter().all(|ratio| ratio.width() < SHARP)).count() >= 2 {
            Testimony::Holds
        } else {
            let is_used_sharp = ratios.iter().any(|(_, [used, _])| used.width() < SHARP);
            Testimony::Unavailable(match is_used_sharp {
                true => format!("{source} too few digits there"),
                false => "its formula keeps too few digits there".into(),
            })
        }
    }

    /// Whether the log-likelihood and log J have the same slope and curvature at θ0 as they have across a standard error
    /// of n observations. `slack` is in the units of a Δ. Most of the data sets decide, since one may have a kink there.
    pub fn is_smooth(&self, recipe: &Recipe, n: usize, slack: f64) -> bool {
        let (truth, width) = (self.thetas[0], self.unit / (n as f64).sqrt());
        let is_smooth = |logarithm: Expr| {
            let shapes = |index: i32| {
                let ends = [-1.0, 1.0].map(|side| truth + side * width / 4f64.powi(index));
                let [below, above] = ends.map(|end| Interval::at(self.unit) * Interval::at(end - truth).recip());
                let [low, middle, high] = [ends[0], truth, ends[1]].map(|theta| self.values(&logarithm, theta));
                let shape = |(low, middle, high): (Interval, Interval, Interval)| {
                    let (left, right) = ((low - middle) * below, (high - middle) * above);
                    [(left + right) * Interval::at(0.5), (right - left) * above]
                };
                itertools::izip!(low, middle, high).map(shape).collect_vec()
            };
            let (wide, narrower) = (shapes(0), (1..8).map(shapes).collect_vec());
            let is_rough = |set: &usize| {
                let mut pairs = narrower.iter().flat_map(|narrow| narrow[*set].into_iter().zip(wide[*set]));
                pairs.any(|(narrow, wide)| are_apart(narrow, wide + Interval::around(0.0, slack)))
            };
            2 * (0..SETS).filter(is_rough).count() <= SETS
        };
        let jacobian = if let Recipe::Jacobian(target) = recipe { unrepaired(target) } else { 1.into() };
        is_smooth(self.model.equation.log_density.mean()) && is_smooth(jacobian.log())
    }

    /// An expression in the sample, on each data set.
    fn values(&self, expr: &Expr, theta: f64) -> impl Iterator<Item = Interval> {
        let value = move |sample: &[Values]| {
            let mut known = self.known(theta);
            if self.model.statistics.iter().any(|(name, _)| expr.has(*name)) {
                known.extend(self.statistics(sample));
            }
            on_sample(expr, &known, sample)
        };
        self.observations.chunks(SIZE).map(value)
    }

    /// The index of the equation's motions.
    fn follow(&mut self, equation: &Arc<Equation>) -> usize {
        self.motions.iter().position(|(known, _)| Arc::ptr_eq(known, equation)).unwrap_or_else(|| {
            let rows = self.rows(equation);
            let column = |name: &Name| Row::padded(&rows.iter().map(|row| row[name]).collect_vec());
            let columns = equation.columns.iter().map(column).collect_vec();
            let motions = std::array::from_fn(|point| {
                Motion::new(
                    equation,
                    self.model.theta(),
                    &self.known(self.thetas[point]),
                    &columns,
                    rows.len(),
                    self.stride / 4.0,
                )
            });
            self.motions.push((equation.clone(), motions));
            self.motions.len() - 1
        })
    }

    /// Each of the equation's observations at one value of θ. None for one that is impossible there.
    fn possible(&self, equation: &Equation, point: usize) -> Vec<Option<Evaluator>> {
        let (known, rows) = (self.known(self.thetas[point]), self.rows(equation));
        let at = |row: &Values| {
            let mut at = joined(&known, row);
            equation.constraints.iter().all(|gap| at.value(gap) > 0.0).then_some(at)
        };
        rows.iter().map(at).collect()
    }

    /// An example, if there are two.
    fn wrong_slope(&self, equation: &Equation, motions: &[Motion; 3]) -> Option<String> {
        let mut examples = Vec::new();
        for (point, motion) in motions.iter().enumerate() {
            let mut rows = self.possible(equation, point);
            for (column, slope) in equation.columns.iter().zip(equation.slopes.iter().flatten()) {
                for (at, moved) in rows.iter_mut().zip(motion.slopes(&Expr::sym(*column))) {
                    let Some(at) = at else { continue };
                    let derived = loosely(at.enclosure(slope));
                    if are_apart(derived, moved) {
                        let place = [self.model.theta()].into_iter().chain(equation.columns.iter().copied());
                        let place = place
                            .map(|name| format!("{name} = {}", significant(at.value(&name.into()), 12)))
                            .join(", ");
                        examples.push(format!(
                            "at {place} the slope of `{column}` is derived as {}, but with the noise fixed it moves at {}",
                            shown(derived),
                            shown(moved)
                        ));
                    }
                }
            }
        }
        (examples.len() > 1).then(|| examples.swap_remove(0))
    }

    /// J_n on each data set, from the motion and the file's own transformations, weights and norm.
    fn assembled(&self, terms: &Terms, point: usize, motion: &Motion) -> Vec<Interval> {
        let power = if terms.norm == Norm::L2 { 2 } else { 1 };
        let slopes = terms.stated.iter().map(|(transform, _)| motion.slopes(transform)).collect_vec();
        let share = |(row, at): (usize, Option<Evaluator>)| {
            let Some(mut at) = at else { return Interval::POSITIVE };
            total(
                terms
                    .stated
                    .iter()
                    .zip(&slopes)
                    .map(|((_, weight), slopes)| (at.enclosure(weight) * slopes[row]).abs().powi(power)),
            )
        };
        let shares = self.possible(&terms.equation, point).into_iter().enumerate().map(share).collect_vec();
        let whole = |shares: &[Interval]| total(shares.iter().copied()).pow(Interval::at(1.0 / f64::from(power)));
        shares.chunks(shares.len() / SETS).map(whole).collect()
    }

    /// The information, as the variance of a difference quotient of the log density. Two steps give its error.
    fn score_variance(&self, point: usize) -> Interval {
        let (equation, theta) = (&self.model.equation, self.model.theta());
        let mut known = self.known(self.thetas[point]);
        // In units that make it about 1, since the quadrature's tolerance is absolute below that.
        let mut quotient = |index: usize| {
            let step = self.stride / [300.0, 1200.0][index];
            let [low, high] = [-1.0, 1.0].map(|side: f64| {
                let (name, end) = (Name::from(&format!("@theta {index} {side}")), self.thetas[point] + side * step);
                known.insert(name, end);
                (Expr::sym(name), end)
            });
            let (scale, factor) = (Name::from(&format!("@scale {index}")), self.unit / (high.1 - low.1));
            known.insert(scale, factor);
            let terms = equation.log_density.terms().iter().filter(|term| term.has(theta));
            let difference = |term: &Expr| (term.with(theta, &high.0) - term.with(theta, &low.0)) * scale;
            terms.map(difference).sum::<Expr>().with_all(&equation.generated)
        };
        let quotients = [quotient(0), quotient(1)];
        let monomials = Monomials::containing([vec![0, 0], vec![1, 1]].into_iter());
        let cumulants = monomials.cumulants_of(&quotients, &equation.draws, &known, 1e-5);
        let [coarse, fine] = [0, 1].map(|own| cumulants[monomials.position(&[own, own])]);
        Interval::around(fine, 3.0 * (coarse - fine).abs() + 3e-4 * fine.max(0.1))
    }
}
