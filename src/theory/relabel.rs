//! Finds a twin that differs in several parameters at once, as when the components of a mixture trade their labels.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::expr::Expr;
use crate::kernel::{Machine, Program};
use crate::model::{Frame, Generator, Model, Point, Sampler};
use crate::numeric::{LANES, Row};

/// So many relabellings are tried, and the search descends from the best few.
const RELABELLINGS: usize = 200;
const BEST: usize = 8;
/// It also descends from points at random distances of these sizes, in one observation's standard errors.
const DISTANCES: [f64; 4] = [0.3, 1.0, 3.0, 10.0];
const STEPS: usize = 30;
/// Of the log density and its slopes, in additions.
const MAX_COST: usize = 5000;
/// Log densities this close, as a share of their size, are the same.
const SAME: f64 = 1e-10;

/// The log density of 64 observations, against what it is at the point where they were drawn.
struct Gaps<'a> {
    frame: &'a Frame,
    /// From the parameters and the columns, to the log density and its slopes.
    machine: Machine,
    own: Row,
}

pub fn twin_by_descent(model: &Model, point: &[f64]) -> Option<Point> {
    let (frame, mut generator) = (&model.frame, Generator::seed_from_u64(7));
    let mut gaps = Gaps::new(model, point, &mut generator)?;
    let nearby =
        DISTANCES.iter().cycle().take(24).map(|distance| gaps.nearby(point, *distance, &mut generator)).collect_vec();
    let traded = (0..RELABELLINGS).map(|count| relabelled(frame, point, count % 2 == 1, &mut generator));
    let traded =
        traded.filter(|start| start != point).unique_by(|start| start.iter().map(|x| x.to_bits()).collect_vec());
    let scored = traded.map(|start| (gaps.at(&start).norm(), start)).filter(|(size, _)| size.is_finite());
    let best = scored.sorted_by(|a, b| a.0.total_cmp(&b.0)).take(BEST).map(|(_, start)| start);
    best.chain(nearby).chain(frame.probes()).find_map(|start| {
        let other = gaps.descend(start);
        let between = point.iter().zip(&other).map(|(own, other)| own + 0.37 * (other - own)).collect_vec();
        let is_apart = !frame.contains(&between) || gaps.at(&between).amax() > 1e4 * SAME;
        (gaps.at(&other).iter().all(|gap| gap.abs() < SAME) && is_apart && holds_in_every_row(model, point, &other))
            .then_some(other)
    })
}

/// Whether what gives a few rows of a design the same law does so for all of them.
pub fn holds_in_every_row(model: &Model, point: &[f64], twin: &[f64]) -> bool {
    let (frame, equation, mut generator) = (&model.frame, &model.equation, Generator::seed_from_u64(8));
    if equation.design.is_empty() {
        return true;
    }
    let log_density = [equation.log_density.overflow_free()];
    let [mut own, mut other] = [point, twin]
        .map(|point| Program::of_names(&equation.columns, &log_density, &frame.values_at(point)).machine());
    let mut sampler = Sampler::of(equation, &frame.values_at(point));
    (0..4 * equation.design.table.height().div_ceil(LANES)).all(|_| {
        let columns = sampler.draw(&mut generator).outputs().copied().collect_vec();
        let mut pairs = own.call(&columns).output(0).iter().zip(other.call(&columns).output(0).iter());
        pairs.all(|(own, other)| !own.is_finite() || (own - other).abs() < 1e3 * SAME * (1.0 + own.abs()))
    })
}

/// Parameters with the same range trade their values, and some may be mirrored: to −x, 1/x or 1 − x, as the range has it.
fn relabelled(frame: &Frame, point: &[f64], mirrors: bool, generator: &mut Generator) -> Point {
    let mut spare = frame.parameters.iter().map(|own| own.range).zip(point.iter().copied()).collect_vec();
    spare.shuffle(generator);
    let ranges = frame.parameters.iter().map(|own| own.range);
    let value = |range| {
        let (_, value) = spare.remove(spare.iter().position(|(own, _)| *own == range).expect("each has left its own"));
        if mirrors && generator.random_bool(0.4) { range.point(-range.to_line(value)).0 } else { value }
    };
    ranges.map(value).collect()
}

impl<'a> Gaps<'a> {
    fn new(model: &'a Model, point: &[f64], generator: &mut Generator) -> Option<Self> {
        let (frame, equation, names) = (&model.frame, &model.equation, model.frame.parameter_names());
        let log_density = equation.log_density.overflow_free();
        let outputs = [log_density].into_iter().chain(names.iter().map(|name| equation.log_density.diff(*name)));
        let outputs: Vec<Expr> = outputs.collect();
        let program = Program::of_names(&[&names[..], &equation.columns].concat(), &outputs, &frame.values);
        let mut machine = (program.cost() <= MAX_COST).then(|| program.machine())?;
        let mut sampler = Sampler::of(equation, &frame.values_at(point));
        (names.len()..).zip(sampler.draw(generator).outputs()).for_each(|(input, column)| machine.set(input, column));
        point.iter().enumerate().for_each(|(input, value)| machine.set(input, value));
        let own = *machine.run().output(0);
        (own.iter().filter(|value| value.is_finite()).count() > LANES / 2).then_some(Self { frame, machine, own })
    }

    /// In units of an observation's log density, and 0 where that has no value.
    fn scaled(&self, lane: usize, value: f64) -> f64 {
        if self.own[lane].is_finite() { value / (1.0 + self.own[lane].abs()) } else { 0.0 }
    }

    /// While the machine is still at the point.
    fn nearby(&self, point: &[f64], distance: f64, generator: &mut Generator) -> Point {
        let moved = |(j, own): (usize, &f64)| {
            let (scores, range) = (self.machine.output(j + 1), self.frame.parameters[j].range);
            let information =
                scores.iter().filter(|score| score.is_finite()).map(|score| score * score).sum::<f64>() / LANES as f64;
            let place = range.to_line(*own);
            range
                .point(place + generator.random_range(-distance..distance) / information.sqrt() / range.point(place).1)
                .0
        };
        point.iter().enumerate().map(moved).collect()
    }

    fn at(&mut self, point: &[f64]) -> DVector<f64> {
        if !self.frame.contains(point) {
            return DVector::repeat(LANES, f64::NAN);
        }
        point.iter().enumerate().for_each(|(input, value)| self.machine.set(input, value));
        let other = *self.machine.run().output(0);
        DVector::from_fn(LANES, |lane, _| self.scaled(lane, other[lane] - self.own[lane]))
    }

    /// Gauss–Newton steps, halved until they help.
    fn descend(&mut self, mut point: Point) -> Point {
        let mut gaps = self.at(&point);
        for _ in 0..STEPS {
            if !gaps.norm().is_finite() || gaps.amax() < 1e-3 * SAME {
                break;
            }
            let slopes =
                DMatrix::from_fn(LANES, point.len(), |lane, j| self.scaled(lane, self.machine.output(j + 1)[lane]));
            let Some(step) = slopes.tr_mul(&slopes).cholesky().map(|normal| normal.solve(&slopes.tr_mul(&gaps))) else {
                break;
            };
            let moved =
                |halvings: i32| point.iter().zip(&step).map(|(x, step)| x - step / 2f64.powi(halvings)).collect_vec();
            let mut tries = (0..8).map(moved).map(|next| (self.at(&next), next));
            let Some(better) = tries.find(|(after, _)| after.norm() < 0.999 * gaps.norm()) else { break };
            (gaps, point) = better;
        }
        point
    }
}
