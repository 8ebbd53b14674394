//! A first sample at θ0, and the directions in the parameter space that it shows.

use std::f64::consts::SQRT_2;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::cell::stream_at;
use super::cumulants::Monomials;
use crate::expr::{Expr, Values};
use crate::kernel::Program;
use crate::model::{Interest, Model, Sampler};
use crate::numeric::{LANES, Row};

const BATCHES: usize = 16;

/// A step in the parameter space.
pub type Direction = DVector<f64>;

/// Observations drawn at θ0, to standardize functions by.
pub struct Pilot<'a> {
    pub model: &'a Model,
    pub truth: &'a [f64],
    known: Values,
    columns: Vec<Vec<Row>>,
    /// With a fixed design, a second observation for each of those rows.
    twins: Vec<Vec<Row>>,
    /// Each column is a step of one observation's standard error, and the scores along them are uncorrelated.
    pub axes: DMatrix<f64>,
}

/// What a matrix is multiplied by to have orthogonal columns with mean squares of 1.
pub fn whitening(matrix: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let (root, identity) = ((matrix.nrows() as f64).sqrt(), DMatrix::identity(matrix.ncols(), matrix.ncols()));
    let inverse = (matrix.qr().r() / root).solve_upper_triangular(&identity)?;
    inverse.iter().all(|entry| entry.is_finite()).then_some(inverse)
}

/// The sum of the terms, each times its weight.
pub fn combined<'a>(terms: &[Expr], weights: impl IntoIterator<Item = &'a f64>) -> Expr {
    terms.iter().zip(weights).map(|(term, weight)| term * Expr::decimal(*weight)).sum()
}

impl<'a> Pilot<'a> {
    pub fn new(model: &'a Model, truth: &'a [f64]) -> Self {
        let (equation, known, mut generator) =
            (&model.equation, model.frame.values_at(truth), stream_at(&[], truth, &[]));
        let mut sampler = Sampler::of(equation, &known);
        let (mut columns, mut twins) = (Vec::new(), Vec::new());
        for _ in 0..BATCHES {
            columns.push(sampler.draw(&mut generator).outputs().copied().collect());
            if !equation.design.table.names.is_empty() {
                twins.push(sampler.draw_again(&mut generator).outputs().copied().collect());
            }
        }
        let mut pilot = Self { model, truth, known, columns, twins, axes: DMatrix::identity(truth.len(), truth.len()) };
        let mut scores = pilot.table(&pilot.gradient(&equation.log_density));
        scores.column_iter_mut().for_each(|mut score| score.add_scalar_mut(-score.mean()));
        pilot.axes = whitening(scores).unwrap_or(pilot.axes);
        pilot
    }

    /// A row for each observation, and a column for each function. What is not finite counts as 0.
    pub fn table(&self, functions: &[Expr]) -> DMatrix<f64> {
        self.table_of(&self.columns, functions)
    }

    fn table_of(&self, columns: &[Vec<Row>], functions: &[Expr]) -> DMatrix<f64> {
        let mut machine = Program::of_names(&self.model.equation.columns, functions, &self.known).machine();
        let batches = columns.iter().map(|own| machine.call(own).outputs().copied().collect_vec()).collect_vec();
        DMatrix::from_fn(BATCHES * LANES, functions.len(), |row, function| {
            Some(batches[row / LANES][function][row % LANES]).filter(|value| value.is_finite()).unwrap_or(0.0)
        })
    }

    pub fn values(&self, function: &Expr) -> DVector<f64> {
        self.table(std::slice::from_ref(function)).column(0).into()
    }

    /// What is random in a function's values. How they differ between the rows of a fixed design is not.
    pub fn noise(&self, function: &Expr) -> DVector<f64> {
        let values = self.values(function);
        match self.twins.is_empty() {
            true => values.add_scalar(-values.mean()),
            false => (values - self.table_of(&self.twins, std::slice::from_ref(function))) / SQRT_2,
        }
    }

    pub fn gradient(&self, function: &Expr) -> Vec<Expr> {
        self.model.frame.parameters.iter().map(|own| function.diff(own.name)).collect()
    }

    /// The derivative in a direction.
    pub fn along(&self, function: &Expr, direction: &Direction) -> Expr {
        combined(&self.gradient(function), direction)
    }

    /// How much a function of the parameters alone rises along each axis.
    pub fn rises(&self, function: &Expr) -> DVector<f64> {
        let slopes = self.gradient(function).iter().map(|slope| slope.value(&self.known)).collect_vec();
        self.axes.tr_mul(&DVector::from(slopes))
    }

    /// With numbers for the constants and the parameters.
    pub fn at(&self, function: &Expr, point: &[f64]) -> Expr {
        let numbers = self.model.frame.parameters.iter().zip(point).map(|(own, at)| (own.name, Expr::decimal(*at)));
        self.model.frame.settle(function).with_all(&numbers.collect_vec())
    }

    /// The joint cumulants at θ0 of functions of the columns, by quadrature.
    pub fn cumulants(&self, monomials: &Monomials, functions: &[Expr]) -> Vec<f64> {
        let equation = &self.model.equation;
        let (draws, columns) = equation.recorded();
        let generated = columns.iter().map(|(name, own)| (*name, self.at(own, self.truth))).collect_vec();
        let functions = functions.iter().map(|function| function.with_all(&generated)).collect_vec();
        monomials.cumulants_over(&equation.design.table, &functions, &draws, &self.known, 1e-8)
    }

    /// A direction for each parameter. The score along the first is the interest's: it is uncorrelated with the score
    /// along any step that leaves the interest as it is.
    ///
    /// The pilot's own error would leave a part of Z that no control absorbs, so the information is from quadrature.
    pub fn directions(&self, interest: &Interest) -> Vec<Direction> {
        let (mut directions, rises) =
            (self.axes.column_iter().map(Direction::from).collect_vec(), self.rises(&interest.value));
        if directions.len() == 1 {
            return directions;
        }
        let (count, log_density) = (directions.len(), &self.model.equation.log_density);
        let scores = directions.iter().map(|axis| self.at(&self.along(log_density, axis), self.truth)).collect_vec();
        let pairs = Monomials::pairs(count);
        let information = pairs.covariance(&self.cumulants(&pairs, &scores), 0..count);
        let shares = information.cholesky().map_or_else(|| rises.clone(), |factors| factors.solve(&rises)).normalize();
        directions.remove(shares.iamax());
        directions.insert(0, &self.axes * shares);
        directions
    }
}
