//! A first sample at θ0, and what it shows of the model there.

use itertools::Itertools;
use nalgebra::DVector;

use super::cell::stream;
use super::keys_of;
use crate::expr::{Expr, Values};
use crate::kernel::Program;
use crate::model::{Equation, Model, Sampler};
use crate::numeric::{Interval, Row};

/// Observations drawn at θ0, to standardize functions by.
pub struct Pilot<'a> {
    equation: &'a Equation,
    pub known: Values,
    columns: Vec<Vec<Row>>,
}

impl<'a> Pilot<'a> {
    pub fn new(model: &'a Model, truth: &[f64]) -> Self {
        let (equation, known, mut generator) =
            (&*model.equation, model.frame.values_at(truth), stream(&keys_of(truth)));
        let mut sampler = Sampler::new(&equation.draws, &equation.generated, &[], &known);
        Self {
            columns: (0..16).map(|_| sampler.draw(&mut generator).outputs().copied().collect()).collect(),
            equation,
            known,
        }
    }

    pub fn values(&self, function: &Expr) -> DVector<f64> {
        let mut machine =
            Program::of_names(&self.equation.columns, std::slice::from_ref(function), &self.known).machine();
        self.columns
            .iter()
            .flat_map(|columns| machine.call(columns).output(0).0)
            .map(|value| if value.is_finite() { value } else { 0.0 })
            .collect_vec()
            .into()
    }

    /// A sample size from which the expansion is likely to hold: it grows with the score's skewness and the curvature's noise.
    /// With it comes the distance to the nearer end of the range, in standard errors of one observation.
    pub fn outlook(&self, model: &Model) -> (usize, f64) {
        let (range, theta) = (model.frame.range(), self.known[&model.theta()]);
        let [score, curvature] =
            [1, 2].map(|order| self.values(&self.equation.log_density.derivatives(model.theta(), order)[order]));
        let information = score.variance();
        let room = (theta - range.low).min(range.high - theta);
        // The likelihood may level off toward an end of the range, and must have died away by then.
        let heights = |theta: f64| self.values(&self.equation.log_density.with(model.theta(), &Expr::decimal(theta)));
        let here = heights(theta);
        let ends = [-6.0, 6.0]
            .into_iter()
            .filter(|_| range != Interval::LINE)
            .map(|step| range.point(range.to_line(theta) + step).0)
            .map(|end| (end, &here - heights(end)))
            .collect_vec();
        let clearance = ends
            .iter()
            .map(|(_, falls)| falls.norm() / (falls.len() as f64).sqrt())
            .fold(room * information.sqrt(), f64::min);
        let fall = ends
            .iter()
            .map(|(end, falls)| falls.mean().abs().max(information * (end - theta).abs().min(room).powi(2) / 50.0))
            .fold(f64::INFINITY, f64::min);
        let skewness = score.map(|value| value.powi(3)).mean() / information.powf(1.5);
        let sizes = [24.0, 16.0 / fall, 4.0 * skewness * skewness, 3.0 * curvature.variance() / information.powi(2)];
        (sizes.into_iter().fold(0.0, f64::max).min(4000.0) as usize / 8 * 8, clearance)
    }
}
