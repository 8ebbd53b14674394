//! The candidates' densities for 64 data sets at points that they all share, so that whatever needs only θ is worked out once.

use itertools::Itertools;

use super::Joint;
use super::part::Shape;
use crate::density::Data;
use crate::density::sweep::Sweep;
use crate::numeric::Row;
use crate::numeric::lanes::{rough_exp, vectorized};
use crate::numeric::mode::Position;
use crate::numeric::symmetric::{determinant, solve};

#[derive(Clone)]
pub struct Table {
    parts: Vec<Tabulated>,
    /// For each point, the logarithm of its weight and of the chart's Jacobian.
    log_weights: Vec<f64>,
    /// For each candidate, what makes its density about 1 at the first point.
    offsets: Vec<Row>,
    /// For each candidate, the square of the factor that is no exponential.
    squares: Vec<Row>,
    outputs: Vec<Row>,
}

#[derive(Clone)]
struct Tabulated {
    sweep: Sweep,
    shape: Shape,
    /// The candidates whose densities it is a part of.
    owners: std::ops::Range<usize>,
}

impl Joint {
    /// Whether it has two levels, and the data come in only through a few sums and leave the chart alone.
    pub fn suits_a_plane(&self) -> bool {
        self.chart.depth() == 2
            && !self.has_poles
            && !self.chart.follows_data()
            && !self.chart.has_corners()
            && self.parts.iter().all(|part| part.by_sums().is_some())
    }
}

impl Table {
    /// Each position comes with its weight.
    pub fn new(joint: &mut Joint, positions: &[(Position, f64)]) -> Self {
        let (mut points, mut log_weights) = (Vec::new(), Vec::new());
        for group in positions.chunks(crate::numeric::LANES) {
            let stretch = joint.chart.go_to::<f64>(&group.iter().map(|own| own.0.clone()).collect_vec(), &[]);
            for (lane, (_, weight)) in group.iter().enumerate() {
                points.extend(joint.chart.numbers.iter().map(|number| number[lane]));
                log_weights.push(stretch[lane] + weight.ln());
            }
        }
        let tabulated = |part: &super::Part| {
            let (function, shape) = part.by_sums().expect("it can be tabulated");
            let owners = part.owner.map_or(0..joint.candidates, |owner| owner..owner + 1);
            Tabulated { sweep: Sweep::new(function, &points, false), shape, owners }
        };
        let rows = vec![Row::ZERO; joint.candidates];
        Self {
            parts: joint.parts.iter().map(tabulated).collect(),
            log_weights,
            offsets: rows.clone(),
            squares: rows,
            outputs: Vec::new(),
        }
    }

    pub fn load(&mut self, data: &Data<Row>) {
        self.parts.iter_mut().for_each(|part| _ = part.sweep.load(data));
        level(self);
    }

    /// For each of these points in turn, every candidate's weighted density.
    pub fn densities(&mut self, points: std::ops::Range<usize>, densities: &mut Vec<Row>) {
        densities.resize(densities.len().max(points.len() * self.offsets.len()), Row::ZERO);
        fill(self, points, densities);
    }

    /// Adds the exponents to the `logs`, and leaves the `squares`.
    #[inline(always)]
    fn gather(&mut self, point: usize, logs: &mut [Row]) {
        self.squares.fill(Row::splat(1.0));
        for Tabulated { sweep, shape, owners } in &mut self.parts {
            let (logs, squares) = (&mut logs[owners.clone()], &mut self.squares[owners.clone()]);
            let outputs = sweep.scaled(point, &mut self.outputs);
            match *shape {
                Shape::Logarithm(0) => logs.iter_mut().for_each(|own| own.update(|lane, sum| sum + outputs[0][lane])),
                Shape::Logarithm(size) => {
                    let (own, curvature) = outputs.split_at_mut(1 + size);
                    let (determinant, gain) = (determinant(curvature, size), solve(curvature, &mut own[1..]));
                    for (logs, squares) in logs.iter_mut().zip(squares) {
                        logs.update(|lane, sum| sum + gain[lane].mul_add(0.5, own[0][lane]));
                        squares.update(|lane, square| square / determinant[lane]);
                    }
                }
                Shape::Gram(size) => {
                    let determinant = determinant(outputs, size);
                    squares[0].update(|lane, square| square * determinant[lane]);
                }
            }
        }
    }
}

vectorized! {
    fn level(table: &mut Table) {
        let mut logs = vec![Row::splat(table.log_weights[0]); table.offsets.len()];
        table.gather(0, &mut logs);
        table.offsets = logs;
    }
}

vectorized! {
    fn fill(table: &mut Table, points: std::ops::Range<usize>, densities: &mut [Row]) {
        for (point, logs) in points.zip(densities.chunks_mut(table.offsets.len())) {
            let weight = table.log_weights[point];
            for (own, offset) in logs.iter_mut().zip(&table.offsets) {
                own.set(|lane| weight - offset[lane]);
            }
            table.gather(point, logs);
            for (own, square) in logs.iter_mut().zip(&table.squares) {
                // Where the likelihood is next to nothing, a determinant that is lost in rounding does no harm.
                own.update(|lane, log| if log < -200.0 { 0.0 } else { rough_exp(log) * square[lane].abs().sqrt() });
            }
        }
    }
}
