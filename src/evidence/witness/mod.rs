//! Holds the slopes, and the J_n that the evidence integrates, to finite differences.
//!
//! The Δ formulas hold for any J, so coverage alone would confirm a wrong one. Both sides of each comparison are
//! intervals that allow for their rounding, and only intervals that lie apart are a mismatch.

mod information;
mod motion;
mod sample;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use itertools::Itertools;

use super::cell::stream_at;
use super::pilot::Pilot;
use crate::expr::{Expr, Func, Name, Table, Values};
use crate::format::significant;
use crate::kernel::Evaluator;
use crate::methods::Recipe;
use crate::model::{Equation, Form, Interest, Jacobian, Model, Point, Sampler, Target, Terms, size_name};
use crate::numeric::{Interval, Row};
use motion::Motion;
use sample::{joined, on_sample, volume_of};

/// So many data sets are drawn, of at least this size.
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

/// Data sets drawn at one point, and what is known of them there and nearby.
pub struct Witness<'a> {
    model: &'a Model,
    /// The columns of each observation.
    observations: Vec<Values>,
    /// θ0, then a point on each side of it in each parameter, and with several, one at which they all move.
    points: Vec<Point>,
    /// For each parameter, about the standard error of one observation if the others are known.
    units: Vec<f64>,
    /// For each, a change that one observation begins to notice, and that stays in the parameter space.
    strides: Vec<f64>,
    /// Of each equation, by point and then by parameter.
    motions: Vec<(Arc<Equation>, Vec<Vec<Motion>>)>,
    /// The root of its determinant at each point, on each data set's design.
    information: Option<Vec<Vec<Interval>>>,
}

/// A function of the parameters, on each data set.
type OnSamples<'a> = dyn Fn(&[f64]) -> Vec<Interval> + 'a;

/// A formula's value, with ample room for its rounding and quadrature.
fn loosely(value: Interval) -> Interval {
    let middle = value.low.midpoint(value.high);
    Interval::around(middle, 8.0 * value.width() + 1e-6 * middle.abs())
}

fn are_apart(a: Interval, b: Interval) -> bool {
    a.high < b.low || b.high < a.low
}

fn shown(value: Interval) -> String {
    significant(value.low.midpoint(value.high), 6)
}

/// A repair's factor is witnessed by the Δ2 that it leaves.
fn unrepaired(target: &Target) -> Expr {
    target.jacobian.rewrite(&mut |part| part.argument_of(Func::Bend).map(|_| 1.into()))
}

fn moved(point: &[f64], index: usize, step: f64) -> Point {
    let mut point = point.to_vec();
    point[index] += step;
    point
}

impl<'a> Witness<'a> {
    pub fn new(model: &'a Model, truth: &[f64]) -> Self {
        let (equation, frame, known) = (&model.equation, &model.frame, model.frame.values_at(truth));
        let mut sampler = Sampler::of(equation, &known);
        let columns = sampler.draw(&mut stream_at(&[], truth, &[])).outputs().copied().collect_vec();
        let observation =
            |lane: usize| equation.columns.iter().zip(&columns).map(|(name, row)| (*name, row[lane])).collect();
        let observations: Vec<Values> = (0..SETS * SIZE.max(truth.len() + 3)).map(observation).collect();

        let middle = |expr: &Expr| {
            let sizes =
                observations.iter().map(|row| joined(&known, row).value(expr).abs()).filter(|size| size.is_normal());
            let sizes = sizes.sorted_by(f64::total_cmp).collect_vec();
            sizes.get(sizes.len() * 3 / 4).copied().unwrap_or(f64::NAN)
        };
        let units = frame.parameters.iter().map(|own| 1.0 / middle(&equation.log_density.diff(own.name))).collect_vec();
        let stride = |index: usize| {
            let (theta, range) = (frame.parameters[index].name, frame.parameters[index].range);
            // The data must stay inside a support that moves.
            let gaps = equation.constraints.iter().filter(|gap| equation.support_moves && gap.has(theta));
            let reaches = gaps.map(|gap| middle(&(gap / gap.diff(theta))) / 100.0);
            let room = (truth[index] - range.low).min(range.high - truth[index]);
            let longest = reaches.fold(units[index] / 4.0, f64::min).min(room / 3.0);
            let longest = if longest.is_normal() { longest } else { 1.0 };
            let fits = |stride: &f64| [-2.9, 2.9].iter().all(|far| frame.contains(&moved(truth, index, far * stride)));
            (0..60).map(|halvings| longest / 2f64.powi(halvings)).find(fits).unwrap_or(longest)
        };
        let strides = (0..truth.len()).map(stride).collect_vec();
        let sides = itertools::iproduct!(0..truth.len(), [-1.0, 1.0]);
        let sides = sides.map(|(index, side)| moved(truth, index, side * strides[index]));
        let aslant = itertools::izip!(2.., truth, &strides).map(|(parts, at, stride)| at + stride / f64::from(parts));
        let points = [truth.to_vec()].into_iter().chain(sides).chain(frame.is_several().then(|| aslant.collect()));
        let points = points.collect();
        Self { model, observations, points, units, strides, motions: Vec::new(), information: None }
    }

    fn samples(&self) -> impl Iterator<Item = &[Values]> {
        self.observations.chunks(self.observations.len() / SETS)
    }

    /// The constants, n and θ.
    fn known(&self, point: &[f64]) -> Values {
        let mut known = self.model.frame.values_at(point);
        known.insert(size_name(), (self.observations.len() / SETS) as f64);
        known
    }

    fn statistics(&self, sample: &[Values]) -> Values {
        let value = |definition: &Expr| on_sample(definition, &self.known(&self.points[0]), sample);
        let statistics = self.model.statistics.iter().map(|(name, definition)| (*name, value(definition)));
        statistics.map(|(name, value)| (name, value.low.midpoint(value.high))).collect()
    }

    /// The equation's own observations: one for each data set, if it is for statistics.
    fn rows(&self, equation: &Equation) -> Vec<Values> {
        match equation.of_statistics {
            true => self.samples().map(|sample| self.statistics(sample)).collect(),
            false => self.observations.clone(),
        }
    }

    /// `target` is the candidate's J_n as the evidence takes it, on the raw data or on statistics.
    pub fn examine(&mut self, jacobian: &Jacobian, target: &Target) -> Testimony {
        let (source, own): (_, Vec<Vec<Interval>>) = match &jacobian.form {
            Form::Terms(terms) => {
                let index = self.follow(&terms.equation);
                let at_points = self.points.iter().zip(&self.motions[index].1);
                let examples =
                    at_points.clone().flat_map(|(point, own)| self.wrong_slopes(&terms.equation, point, own));
                if let Some((example, _)) = { examples }.next_tuple() {
                    return Testimony::Differs(example);
                }
                let assembled = at_points.map(|(point, motions)| self.assembled(terms, point, motions));
                ("finite differences of the equation give", assembled.collect())
            }
            Form::Given(given) => {
                let values = |point: &Point| self.values(&self.model.in_means(given), point).map(loosely).collect();
                ("the file's own formula gives", self.points.iter().map(values).collect())
            }
            Form::Jeffreys => {
                let roots = self.information.take().unwrap_or_else(|| self.information_roots());
                ("the variance of the differenced score gives", self.information.insert(roots).clone())
            }
        };
        let in_use = |point: &Point| self.in_use(target, point).into_iter().map(loosely).collect_vec();
        let used = self.points.iter().map(in_use).collect_vec();
        let ratios = itertools::iproduct!(1..self.points.len(), 0..SETS)
            .map(|(point, set)| (point, [&used, &own].map(|values| values[point][set] * values[0][set].recip())))
            .collect_vec();
        let sharp = |(_, pair): &&(usize, [Interval; 2])| pair.iter().all(|ratio| ratio.width() < SHARP);
        let place = |point: usize| self.model.frame.describe(&self.points[point]);
        if let [(point, [used, own]), _, ..] = ratios.iter().filter(|(_, [a, b])| are_apart(*a, *b)).collect_vec()[..] {
            let (from, to, used, own) = (place(0), place(*point), shown(*used), shown(*own));
            Testimony::Differs(format!(
                "from {from} to {to}, the J_n in use changes by a factor of {used} on a drawn data set, but {source} {own}"
            ))
        } else if used[0].iter().all(|value| value.high < 0.0) {
            Testimony::Differs(format!("at {} the J_n in use is negative", place(0)))
        } else if ratios
            .as_chunks::<{ 2 * SETS }>()
            .0
            .iter()
            .all(|of_parameter| of_parameter.iter().filter(sharp).count() >= 2)
        {
            Testimony::Holds
        } else {
            let is_used_sharp =
                ratios.chunks(2 * SETS).all(|own| own.iter().any(|(_, [used, _])| used.width() < SHARP));
            Testimony::Unavailable(match is_used_sharp {
                true => format!("{source} too few digits there"),
                false => "its formula keeps too few digits there".into(),
            })
        }
    }

    fn information_roots(&self) -> Vec<Vec<Interval>> {
        let (pilot, names) = (Pilot::new(self.model, &self.points[0]), &self.model.frame.design.table.names);
        let design = |sample: &[Values]| Table {
            names: names.clone(),
            cells: itertools::iproduct!(sample, names).map(|(row, name)| row[name]).collect(),
        };
        let designs = self.samples().map(design).dedup().collect_vec();
        let roots = |point: &Point| {
            let root = |design| information::determinant(&pilot, design, point, &self.strides).pow(Interval::at(0.5));
            let roots = designs.iter().map(root).collect_vec();
            let place = |sample| designs.iter().position(|own| *own == design(sample)).expect("it is among them");
            self.samples().map(|sample| roots[place(sample)]).collect()
        };
        self.points.iter().map(roots).collect()
    }

    /// Whether the log-likelihood, log J and the interest have the same slope and curvature in each parameter at θ0 as
    /// they have across a standard error of n observations. `slack` is in the units of a Δ.
    pub fn is_smooth(&self, recipe: &Recipe, interest: &Interest, n: usize, slack: f64) -> bool {
        let (frame, truth) = (&self.model.frame, &self.points[0]);
        let rise = |(theta, unit): (Name, &f64)| interest.value.diff(theta).value(&self.known(truth)) * unit;
        let error = frame.parameter_names().into_iter().zip(&self.units).map(rise).fold(0.0, f64::hypot);
        let standardized =
            |point: &[f64]| self.values(&interest.value, point).map(|own| own * Interval::at(1.0 / error)).collect();
        let likelihood = |point: &[f64]| self.values(&self.model.equation.log_density.mean(), point).collect();
        let jacobian = |point: &[f64]| match recipe {
            Recipe::Jacobian(target) => self.in_use(target, point).into_iter().map(Interval::log).collect(),
            Recipe::Method(..) => Vec::new(),
        };
        let functions: [&OnSamples; 3] = [&likelihood, &jacobian, &standardized];
        itertools::iproduct!(functions, 0..truth.len()).all(|(own, index)| self.is_smooth_in(index, own, n, slack))
    }

    /// Most of the data sets decide, since one may have a kink there.
    fn is_smooth_in(&self, index: usize, function: &OnSamples, n: usize, slack: f64) -> bool {
        let (truth, unit) = (&self.points[0], self.units[index]);
        let shapes = |quarterings: i32| {
            let width = unit / (n as f64).sqrt() / 4f64.powi(quarterings);
            let ends = [-width, width].map(|step| moved(truth, index, step));
            let [below, above] =
                ends.each_ref().map(|end| Interval::at(unit) * Interval::at(end[index] - truth[index]).recip());
            let [low, middle, high] = [&ends[0], truth, &ends[1]].map(|point| function(point));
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
        2 * (0..wide.len()).filter(is_rough).count() <= SETS
    }

    /// An expression in the sample, on each data set.
    fn values(&self, expr: &Expr, point: &[f64]) -> impl Iterator<Item = Interval> {
        let value = move |sample: &[Values]| {
            let mut known = self.known(point);
            if self.model.statistics.iter().any(|(name, _)| expr.has(*name)) {
                known.extend(self.statistics(sample));
            }
            on_sample(expr, &known, sample)
        };
        self.samples().map(value)
    }

    /// The J_n that the evidence integrates, on each data set.
    fn in_use(&self, target: &Target, point: &[f64]) -> Vec<Interval> {
        let known = self.known(point);
        let volume = |sample: &[Values]| {
            let Some(volume) = &target.volume else { return Interval::at(1.0) };
            let row = |(observation, row): (&Values, &Vec<Expr>)| {
                let mut at = joined(&known, observation);
                row.iter().map(|entry| at.enclosure(entry)).collect()
            };
            volume_of(&itertools::iproduct!(sample, &volume.rows).map(row).collect_vec(), volume.norm)
        };
        self.values(&unrepaired(target), point).zip(self.samples()).map(|(own, sample)| own * volume(sample)).collect()
    }

    /// The index of the equation's motions.
    fn follow(&mut self, equation: &Arc<Equation>) -> usize {
        self.motions.iter().position(|(known, _)| Arc::ptr_eq(known, equation)).unwrap_or_else(|| {
            let rows = self.rows(equation);
            let column = |name: &Name| Row::padded(&rows.iter().map(|row| row[name]).collect_vec());
            let columns = equation.columns.iter().map(column).collect_vec();
            let at = |point: &Point| {
                let motion = |(theta, stride): (Name, &f64)| {
                    Motion::new(equation, theta, &self.known(point), &columns, rows.len(), stride / 4.0)
                };
                self.model.frame.parameter_names().into_iter().zip(&self.strides).map(motion).collect()
            };
            let motions = self.points.iter().map(at).collect();
            self.motions.push((equation.clone(), motions));
            self.motions.len() - 1
        })
    }

    /// Each of the equation's observations at a point. None for one that is impossible there.
    fn possible(&self, equation: &Equation, point: &[f64]) -> Vec<Option<Evaluator>> {
        let (known, rows) = (self.known(point), self.rows(equation));
        let at = |row: &Values| {
            let mut at = joined(&known, row);
            equation.constraints.iter().all(|gap| at.value(gap) > 0.0).then_some(at)
        };
        rows.iter().map(at).collect()
    }

    /// Examples of slopes that the motions in each parameter do not bear out.
    fn wrong_slopes(&self, equation: &Equation, point: &[f64], motions: &[Motion]) -> Vec<String> {
        let (thetas, mut rows, mut examples) =
            (self.model.frame.parameter_names(), self.possible(equation, point), Vec::new());
        for (column, slopes) in equation.columns.iter().zip(&equation.slopes) {
            for (theta, slope, motion) in itertools::izip!(&thetas, slopes, motions) {
                for (at, moved) in rows.iter_mut().zip(motion.slopes(&Expr::sym(*column))) {
                    let Some(at) = at else { continue };
                    let derived = loosely(at.enclosure(slope));
                    if are_apart(derived, moved) {
                        let value = |name: &Name| format!("{name} = {}", significant(at.value(&(*name).into()), 12));
                        examples.push(format!(
                            "at {} the slope of `{column}` in `{theta}` is derived as {}, but with the noise fixed it moves at {}",
                            thetas.iter().chain(&equation.columns).map(value).join(", "),
                            shown(derived),
                            shown(moved)
                        ));
                    }
                }
            }
        }
        examples
    }

    /// J_n on each data set, from the motions and the file's own transformations, weights and norm.
    fn assembled(&self, terms: &Terms, point: &[f64], motions: &[Motion]) -> Vec<Interval> {
        let slopes = |(transform, _): &(Expr, Expr)| motions.iter().map(|own| own.slopes(transform)).collect_vec();
        let slopes = terms.stated.iter().map(slopes).collect_vec();
        let mut rows = Vec::new();
        for (observation, mut at) in self.possible(&terms.equation, point).into_iter().enumerate() {
            for ((_, weight), slopes) in terms.stated.iter().zip(&slopes) {
                let weight = at.as_mut().map_or(Interval::LINE, |at| at.enclosure(weight));
                rows.push(slopes.iter().map(|own| weight * own[observation]).collect_vec());
            }
        }
        rows.chunks(rows.len() / SETS).map(|rows| volume_of(rows, terms.norm)).collect()
    }
}
