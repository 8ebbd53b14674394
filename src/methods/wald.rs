//! The normal limit for several parameters: the MLE, and standard errors from the observed information.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use crate::density::Lane;
use crate::expr::Expr;
use crate::kernel::Program;
use crate::model::{Equation, Frame};
use crate::numeric::Interval;

#[derive(Clone)]
pub struct NormalLimit {
    /// From the columns and the parameters to the log density, its gradient and its Hessian.
    program: Program,
    width: usize,
    ranges: Vec<Interval>,
}

struct Point {
    position: DVector<f64>,
    height: f64,
    gradient: DVector<f64>,
    information: DMatrix<f64>,
}

impl NormalLimit {
    pub fn new(equation: &Equation, frame: &Frame) -> Self {
        let names = frame.parameter_names();
        let height = equation.log_density.split_terms(|term| term.has_any(&names)).0;
        let gradient = names.iter().map(|name| height.diff(*name)).collect_vec();
        let hessian = itertools::iproduct!(&gradient, &names).map(|(slope, name)| slope.diff(*name));
        let outputs: Vec<Expr> = [height.clone()].into_iter().chain(gradient.clone()).chain(hessian).collect();
        let program = Program::of_names(&[&equation.columns[..], &names].concat(), &outputs, &frame.values);
        Self {
            program,
            width: equation.columns.len(),
            ranges: frame.parameters.iter().map(|parameter| parameter.range).collect(),
        }
    }

    fn at(&self, raw: &[f64], position: DVector<f64>) -> Option<Point> {
        let (count, mut terms) = (self.ranges.len(), Vec::new());
        let inputs = raw.chunks(self.width).flat_map(|columns| columns.iter().chain(&position).copied()).collect_vec();
        f64::map(&mut self.program.machine(), &inputs, &mut terms);
        let totals = DMatrix::from_vec(self.program.outputs(), raw.len() / self.width, terms).column_sum();
        let is_inside = self.ranges.iter().zip(&position).all(|(range, value)| range.contains(*value))
            && totals.iter().all(|total| total.is_finite());
        let information = -DMatrix::from_column_slice(count, count, &totals.as_slice()[1 + count..]);
        is_inside.then(|| Point { position, height: totals[0], gradient: totals.rows(1, count).into(), information })
    }

    /// Each parameter's MLE and standard error. None if the maximum is not inside the ranges.
    pub fn fit(&self, raw: &[f64]) -> Option<Vec<(f64, f64)>> {
        let starts =
            self.ranges.iter().map(|range| [-2.5, -0.5, 1.5].map(|t| range.point(t).0)).multi_cartesian_product();
        let best = starts
            .take(243)
            .filter_map(|start| self.at(raw, start.into()))
            .sorted_by(|a, b| b.height.total_cmp(&a.height));
        let top =
            best.take(3).filter_map(|start| self.climb(raw, start)).max_by(|a, b| a.height.total_cmp(&b.height))?;
        let covariance = top.information.cholesky()?.inverse();
        Some(top.position.iter().zip(&covariance.diagonal()).map(|(top, variance)| (*top, variance.sqrt())).collect())
    }

    /// Newton's method, damped until a step goes uphill.
    fn climb(&self, raw: &[f64], mut point: Point) -> Option<Point> {
        for _ in 0..300 {
            let diagonal = DMatrix::from_diagonal(&point.information.diagonal().map(|entry| entry.abs().max(1e-300)));
            let step =
                |damping: f64| Some((&point.information + &diagonal * damping).cholesky()?.solve(&point.gradient));
            if let Some(last) = step(0.0).filter(|step| step.dot(&point.gradient) < 1e-9) {
                return self.at(raw, &point.position + last);
            }
            let tries = (0..30).filter_map(|round| step(if round == 0 { 0.0 } else { 0.01 * 3f64.powi(round) }));
            point = tries
                .filter_map(|step| self.at(raw, &point.position + step))
                .find(|next| next.height > point.height)?;
        }
        None
    }
}
