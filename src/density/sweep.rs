//! A function of 64 data sets at fixed values of θ, with whatever depends on θ alone worked out once.

use std::sync::Arc;

use super::condense::PieceMoments;
use super::data::{Data, Lane};
use super::function::{Function, fill_forms};
use super::sum::Sum;
use crate::kernel::Machine;
use crate::numeric::lanes::vectorized;
use crate::numeric::surrogate::{Lattice, RADIUS, Surrogate};
use crate::numeric::{Axis, Interpolant, LANES, Row};

/// The nodes are visited in panels of this many.
pub const PANEL: usize = 8;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Narrow([f32; LANES]);

/// How a sum over the observations is taken.
#[derive(Clone)]
enum Route {
    /// Term by term, from each observation's parts.
    Direct(Vec<Row>),
    /// |a + b·c| in single precision, a panel at a time.
    Fold(Vec<[Narrow; 2]>, Box<[Row; PANEL]>),
    /// From a table in the one column, for all nodes at once.
    Table(Arc<Interpolant>, Vec<Row>),
    /// Term by term at a few values of θ, and from the polynomial through those.
    Polynomial(Vec<Row>, Option<Box<Surrogate>>),
}

#[derive(Clone)]
pub struct Sweep {
    function: Function,
    /// For each node, every c(θ).
    nodes: Vec<Vec<f64>>,
    factors: Vec<Row>,
    routes: Vec<Route>,
    few: Option<Few>,
}

/// The few values of θ that stand for the nodes.
#[derive(Clone)]
struct Few {
    lattice: Arc<Lattice>,
    /// For each of them, every c(θ).
    factors: Vec<Vec<f64>>,
    /// Each node's distance from θ0, in standard errors.
    scores: Vec<f64>,
}

impl Sweep {
    /// With several parameters, `thetas` has each node's in turn.
    /// A log-likelihood needs absolute accuracy. Other functions need only relative accuracy.
    pub fn new(function: &Function, thetas: &[f64], is_likelihood: bool) -> Self {
        let mut function = function.clone();
        let route = |sum: &Sum| match &sum.univariate {
            _ if sum.is_fold && !is_likelihood => Route::Fold(Vec::new(), Box::new([Row::ZERO; PANEL])),
            Some((_, program)) if !sum.is_fold && (sum.is_costly() || program.cost() * function.size > 1500) => {
                Route::Table(
                    Arc::new(sum.table(thetas.to_vec(), is_likelihood).expect("it is univariate")),
                    vec![Row::ZERO; thetas.len()],
                )
            }
            _ => Route::Direct(Vec::new()),
        };
        let routes = function.sums.iter().map(route).collect();
        Self { nodes: factors_at(&mut function, thetas), factors: Vec::new(), routes, function, few: None }
    }

    /// The work at each node that polynomials would spare, in additions.
    pub fn direct_cost(&self) -> usize {
        let direct = self.function.sums.iter().zip(&self.routes).filter(|(_, route)| matches!(route, Route::Direct(_)));
        direct.map(|(sum, _)| sum.cost * self.function.size).sum()
    }

    /// With polynomials for the direct sums. The `guess` is centred on θ0 and scaled to a standard error.
    pub fn through(mut self, lattice: &Arc<Lattice>, guess: Axis, thetas: &[f64]) -> Self {
        let own: Vec<f64> =
            lattice.scores().map(|score| guess.range.point(guess.centre + guess.scale * score[0]).0).collect();
        let scores = thetas.iter().map(|theta| (guess.range.to_line(*theta) - guess.centre) / guess.scale).collect();
        self.few = Some(Few { lattice: lattice.clone(), factors: factors_at(&mut self.function, &own), scores });
        for route in self.routes.iter_mut().filter(|route| matches!(route, Route::Direct(_))) {
            *route = Route::Polynomial(Vec::new(), None);
        }
        self
    }

    /// How far the polynomials' errors move each output at a node near θ0, and the outputs there.
    pub fn doubts(&mut self, node: usize) -> Vec<[Row; 2]> {
        let mut doubts: Vec<[Row; 2]> = self.at(node).outputs().map(|value| [Row::ZERO, *value]).collect();
        for (index, route) in self.routes.iter().enumerate() {
            let (Route::Polynomial(_, Some(polynomial)), combine) = (route, &mut self.function.combine) else {
                continue;
            };
            let mean = *combine.input(index);
            combine.input(index).update(|lane, mean| mean + polynomial.error[lane]);
            for ([doubt, value], moved) in doubts.iter_mut().zip(combine.run().outputs()) {
                doubt.update(|lane, doubt| doubt + (moved[lane] - value[lane]).abs());
            }
            *combine.input(index) = mean;
        }
        doubts
    }

    /// The factor in θ alone that `at` leaves out of an output.
    #[inline(always)]
    pub fn scale(&self, node: usize, output: usize) -> f64 {
        self.nodes[node][self.function.scales[output]]
    }

    /// Loads what depends on the features. False if any of it is not a number.
    pub fn load_features(&mut self, data: &Data<Row>) -> bool {
        self.factors.clear();
        self.factors.extend(self.function.factors(data).outputs());
        !self.factors.iter().any(|row| row.iter().fold(false, |any, value| any | value.is_nan()))
    }

    pub fn load(&mut self, data: &Data<Row>) -> bool {
        for (sum, route) in self.function.sums.iter_mut().zip(&mut self.routes) {
            let width = sum.parts.inputs();
            match route {
                Route::Direct(parts) => sum.load(&data.raw, parts),
                Route::Polynomial(parts, polynomial) => {
                    sum.load(&data.raw, parts);
                    let Few { lattice, factors, .. } = self.few.as_ref().expect("it has polynomials");
                    let means = factors.iter().map(|c| direct(sum, parts, self.function.size, c));
                    *polynomial = Some(Surrogate::through(means, lattice).into());
                }
                Route::Fold(parts, _) => narrow(&mut sum.parts, &data.raw, parts),
                Route::Table(table, means) => {
                    look_up(table, &data.raw[sum.univariate.as_ref().map_or(0, |(column, _)| *column)..], width, means)
                }
            }
        }
        self.load_features(data)
    }

    /// The outputs at a node with their factors in θ, in the first of the `rows`.
    #[inline(always)]
    pub fn scaled<'a>(&mut self, node: usize, rows: &'a mut Vec<Row>) -> &'a mut [Row] {
        let count = self.function.scales.len();
        if rows.len() < count {
            rows.resize(count, Row::ZERO);
        }
        self.at(node);
        for (output, row) in rows[..count].iter_mut().enumerate() {
            let (body, scale) = (self.function.combine.output(output), self.scale(node, output));
            row.set(|lane| body[lane] * scale);
        }
        &mut rows[..count]
    }

    /// The machine that holds the outputs at a node. A panel's nodes must be visited in order.
    #[inline(always)]
    pub fn at(&mut self, node: usize) -> &Machine {
        let (function, c) = (&mut self.function, &self.nodes[node]);
        for (index, (sum, route)) in function.sums.iter_mut().zip(&mut self.routes).enumerate() {
            let input = function.combine.input(index);
            match route {
                Route::Polynomial(_, Some(polynomial))
                    if let Some(score) =
                        self.few.as_ref().map(|few| few.scores[node]).filter(|score| score.abs() < RADIUS) =>
                {
                    polynomial.place(0, &Row::splat(score));
                    *input = *polynomial.value();
                }
                Route::Direct(parts) | Route::Polynomial(parts, _) => *input = direct(sum, parts, function.size, c),
                Route::Table(_, means) => *input = means[node],
                Route::Fold(parts, means) => {
                    if node.is_multiple_of(PANEL) {
                        fold(parts, std::array::from_fn(|step| self.nodes[node + step][sum.factors[0]] as f32), means);
                    }
                    *input = means[node % PANEL];
                }
            }
        }
        fill_forms(&mut function.combine, &function.forms, &self.factors, |factor| &c[factor]);
        function.combine.run()
    }
}

/// For each θ, every c(θ).
fn factors_at(function: &mut Function, thetas: &[f64]) -> Vec<Vec<f64>> {
    let mut values = Vec::new();
    f64::map(&mut function.per_theta, thetas, &mut values);
    values.chunks(function.per_theta.outputs().count()).map(<[f64]>::to_vec).collect()
}

fn direct(sum: &mut Sum, parts: &[Row], size: usize, c: &[f64]) -> Row {
    let mut mean = [Row::ZERO];
    sum.add_means((parts, &[]), size, |factor| &c[factor], &mut mean);
    mean[0]
}

vectorized! {
    fn narrow(machine: &mut Machine, raw: &[Row], parts: &mut Vec<[Narrow; 2]>) {
        parts.resize(raw.len() / machine.inputs(), [Narrow([0.0; LANES]); 2]);
        for (columns, pair) in raw.chunks(machine.inputs()).zip(parts) {
            for (index, column) in columns.iter().enumerate() {
                *machine.input(index) = *column;
            }
            machine.run();
            for (index, narrow) in pair.iter_mut().enumerate() {
                let wide = machine.output(index);
                for lane in 0..LANES {
                    narrow.0[lane] = wide[lane] as f32;
                }
            }
        }
    }
}

vectorized! {
    fn fold(parts: &[[Narrow; 2]], factors: [f32; PANEL], means: &mut [Row; PANEL]) {
        let share = 1.0 / parts.len() as f64;
        // Short runs keep single precision's rounding small, and the parts in the cache.
        for (run, parts) in parts.chunks(64).enumerate() {
            // Two nodes share each load.
            for (factors, means) in factors.as_chunks::<2>().0.iter().zip(means.as_chunks_mut::<2>().0) {
                let (mut first, mut second) = ([0f32; LANES], [0f32; LANES]);
                for [a, b] in parts {
                    for (lane, (first, second)) in first.iter_mut().zip(&mut second).enumerate() {
                        *first += b.0[lane].mul_add(factors[0], a.0[lane]).abs();
                        *second += b.0[lane].mul_add(factors[1], a.0[lane]).abs();
                    }
                }
                for (mean, sum) in means.iter_mut().zip([first, second]) {
                    mean.update(|lane, before| f64::from(sum[lane]).mul_add(share, if run == 0 { 0.0 } else { before }));
                }
            }
        }
    }
}

vectorized! {
    /// The column is every `width`-th row of `raw`.
    fn look_up(table: &Interpolant, raw: &[Row], width: usize, means: &mut [Row]) {
        let share = 1.0 / raw.len().div_ceil(width) as f64;
        let mut moments: [PieceMoments; LANES] = std::array::from_fn(|_| PieceMoments::default());
        let (mut totals, mut coordinates) = (vec![vec![0.0; means.len()]; LANES], Vec::new());
        // A block stays in the cache while each lane goes through it.
        for block in raw.chunks(32 * width) {
            coordinates.clear();
            coordinates.extend(block.iter().step_by(width).map(|row| table.axis.coordinates(row)));
            for (lane, (moments, totals)) in moments.iter_mut().zip(&mut totals).enumerate() {
                for (observation, v) in coordinates.iter().enumerate() {
                    if !moments.add(table, v[lane]) {
                        let values = table.exactly(block[observation * width][lane]);
                        totals.iter_mut().zip(values).for_each(|(total, value)| *total += value);
                    }
                }
            }
        }
        for (lane, (moments, totals)) in moments.iter_mut().zip(&mut totals).enumerate() {
            for (piece, sums) in &moments.used {
                for (panel, totals) in totals.as_chunks_mut::<PANEL>().0.iter_mut().enumerate() {
                    let (mut own, coefficients) = (*totals, piece.coefficients.as_chunks::<PANEL>().0);
                    for (power, sum) in sums.iter().enumerate() {
                        let coefficients = &coefficients[power * (means.len() / PANEL) + panel];
                        for node in 0..PANEL {
                            own[node] = coefficients[node].mul_add(*sum, own[node]);
                        }
                    }
                    *totals = own;
                }
            }
            means.iter_mut().zip(totals).for_each(|(mean, total)| mean[lane] = *total * share);
        }
    }
}
