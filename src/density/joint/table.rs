//! The candidates' densities for 64 data sets at points that they all share, so that whatever needs only θ is worked out once.

use itertools::Itertools;

use super::Joint;
use super::part::Shape;
use crate::density::Data;
use crate::density::sweep::Sweep;
use crate::numeric::lanes::vectorized;
use crate::numeric::mode::Position;
use crate::numeric::symmetric::{determinant, solve};
use crate::numeric::{Real, Row};

#[derive(Clone)]
pub struct Table<T = f64> {
    parts: Vec<Tabulated<T>>,
    /// For each point and candidate, the logarithm of what needs no data, less that at the first point.
    log_weights: Vec<T>,
    /// For each candidate, what makes its density about 1 at the first point.
    offsets: Vec<Row<T>>,
    /// For each candidate, the square of the factor that is no exponential.
    squares: Vec<Row<T>>,
    outputs: Vec<Row<T>>,
    terms: Vec<Row<T>>,
}

#[derive(Clone)]
struct Tabulated<T> {
    sweep: Sweep<T>,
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
            log_weights: log_weights.iter().flat_map(|own| vec![own - log_weights[0]; joint.candidates]).collect(),
            offsets: rows.clone(),
            squares: rows,
            outputs: Vec::new(),
            terms: Vec::new(),
        }
    }

    /// The same in single precision, for data sets like the pilot's.
    pub fn single(&self, pilot: &Data<Row>) -> Table<f32> {
        let (mut parts, mut log_weights, candidates) = (Vec::new(), self.log_weights.clone(), self.offsets.len());
        for Tabulated { sweep, shape, owners } in self.parts.iter().cloned() {
            let single = sweep.single(pilot);
            if !(single.forms.is_fixed() && matches!(shape, Shape::Logarithm(0))) {
                parts.push(Tabulated { sweep: single, shape, owners });
                continue;
            }
            // A prior is the same for every data set, so it goes into the weights.
            let logs = first_lanes(sweep, pilot, log_weights.len() / candidates);
            for (weights, log) in log_weights.chunks_mut(candidates).zip(&logs) {
                weights[owners.clone()].iter_mut().for_each(|weight| *weight += log - logs[0]);
            }
        }
        let rows = vec![Row::filled(0.0); candidates];
        Table {
            parts,
            log_weights: log_weights.into_iter().map(f32::of).collect(),
            offsets: rows.clone(),
            squares: rows,
            outputs: Vec::new(),
            terms: Vec::new(),
        }
    }
}

impl<T: Real> Table<T> {
    pub fn load(&mut self, data: &Data<Row>) {
        self.parts.iter_mut().for_each(|part| _ = part.sweep.load(data));
        level(self);
    }

    /// For each of these points in turn, every candidate's weighted density.
    pub fn densities(&mut self, points: std::ops::Range<usize>) -> &[Row<T>] {
        let (count, mut terms) = (points.len() * self.offsets.len(), std::mem::take(&mut self.terms));
        if terms.len() < count {
            terms.resize(count, Row::filled(0.0));
        }
        fill(self, points, &mut terms);
        self.terms = terms;
        &self.terms[..count]
    }

    /// Sets each candidate's exponent at a point, and leaves the `squares`.
    #[inline(always)]
    fn weigh(&mut self, point: usize, logs: &mut [Row<T>]) {
        for (candidate, (own, offset)) in (point * logs.len()..).zip(logs.iter_mut().zip(&self.offsets)) {
            let weight = self.log_weights[candidate];
            own.set(|lane| weight - offset[lane]);
        }
        self.gather(point, logs);
    }

    /// For each candidate at a point, the exponent of its density and the square of its other factor.
    #[inline(always)]
    pub fn factors(&mut self, point: usize) -> (&[Row<T>], &[Row<T>]) {
        let mut logs = std::mem::take(&mut self.terms);
        logs.resize(self.offsets.len(), Row::filled(0.0));
        self.weigh(point, &mut logs);
        self.terms = logs;
        (&self.terms, &self.squares)
    }

    /// Adds the exponents to the `logs`, and leaves the `squares`.
    #[inline(always)]
    fn gather(&mut self, point: usize, logs: &mut [Row<T>]) {
        for square in &mut self.squares {
            square.set(|_| T::one());
        }
        for Tabulated { sweep, shape, owners } in &mut self.parts {
            let (logs, squares) = (&mut logs[owners.clone()], &mut self.squares[owners.clone()]);
            sweep.forms.at(point);
            match *shape {
                Shape::Logarithm(0) => {
                    let (term, scale) = sweep.forms.output(point, 0);
                    for own in logs {
                        own.update(|lane, sum| term[lane].mul_add(scale, sum));
                    }
                }
                Shape::Logarithm(size) => {
                    let (own, curvature) = sweep.forms.scaled(point, &mut self.outputs).split_at_mut(1 + size);
                    let (determinant, gain) = (determinant(curvature, size), solve(curvature, &mut own[1..]));
                    for (logs, squares) in logs.iter_mut().zip(squares) {
                        logs.update(|lane, sum| sum + gain[lane].mul_add(T::of(0.5), own[0][lane]));
                        squares.update(|lane, square| square / determinant[lane]);
                    }
                }
                Shape::Gram(2) => {
                    let (a, b, c) =
                        (sweep.forms.output(point, 0), sweep.forms.output(point, 1), sweep.forms.output(point, 2));
                    squares[0].set(|lane| a.0[lane] * c.0[lane] * (a.1 * c.1) - b.0[lane] * b.0[lane] * (b.1 * b.1));
                }
                Shape::Gram(size) => {
                    let determinant = determinant(sweep.forms.scaled(point, &mut self.outputs), size);
                    squares[0].update(|lane, square| square * determinant[lane]);
                }
            }
        }
    }
}

vectorized! {
    fn first_lanes(sweep: Sweep, data: &Data<Row>, points: usize) -> Vec<f64> {
        let (mut sweep, mut values) = (sweep, Vec::new());
        sweep.load(data);
        for point in 0..points {
            values.push(sweep.at(point).output(0)[0] * sweep.scale(point, 0));
        }
        values
    }
}

vectorized! {
    fn level<T: Real>(table: &mut Table<T>) {
        let mut logs = vec![Row::filled(0.0); table.offsets.len()];
        table.gather(0, &mut logs);
        table.offsets = logs;
    }
}

vectorized! {
    fn fill<T: Real>(table: &mut Table<T>, points: std::ops::Range<usize>, densities: &mut [Row<T>]) {
        for (point, logs) in points.zip(densities.chunks_mut(table.offsets.len())) {
            table.weigh(point, logs);
            for (own, square) in logs.iter_mut().zip(&table.squares) {
                // Where the likelihood is next to nothing, a determinant that is lost in rounding does no harm.
                own.update(|lane, log| {
                    let weight = log.rough_exp();
                    if !T::IS_SINGLE && weight == T::zero() { weight } else { weight * square[lane].abs().sqrt() }
                });
            }
        }
    }
}
