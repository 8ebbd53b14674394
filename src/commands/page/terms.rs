//! The derived terms over a stretch of each parameter, for the page's plots.

use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use crate::expr::{Expr, Name, Values};
use crate::kernel::{Evaluator, Wanted};
use crate::model::Frame;
use crate::numeric::Interval;
use crate::report::{Formula, Quantity, Report};
use crate::theory::Order;

/// As closely as a plot shows a term.
const WANTED: Wanted = Wanted { share: 1e-3, floor: 1e-3, is_thorough: false };

/// A candidate's term against one parameter, with the others held.
pub struct Graph {
    pub candidate: String,
    pub interest: Option<String>,
    pub quantity: Quantity,
    /// The parameter's index.
    pub along: usize,
    pub points: Vec<(f64, f64)>,
}

impl Graph {
    /// Whether a plot would show the term to change. A formula with integrals may hold a parameter that cancels.
    pub fn varies(&self) -> bool {
        let values = self.points.iter().map(|(_, value)| *value).filter(|value| value.is_finite());
        values.minmax().into_option().is_some_and(|(low, high)| high - low > 1e-5 * high.abs().max(1.0))
    }
}

/// A candidate's terms over a parameter and a constant, or over two parameters.
pub struct Contour {
    pub candidate: String,
    pub interest: Option<String>,
    pub axes: [(String, Vec<f64>); 2],
    /// Row by row.
    pub surfaces: Vec<(Quantity, Vec<f64>)>,
}

/// Points that cover the values and some way around them.
pub(in crate::commands) fn around(values: &[f64], range: Interval, count: usize) -> Vec<f64> {
    let (low, high) = values.iter().copied().minmax().into_option().unwrap_or((0.0, 0.0));
    let step = if high > low { 0.1 } else { 1.1 } * if range == Interval::LINE { (high - low).max(1.0) } else { 1.0 };
    let [low, high] = [(low, -step), (high, step)].map(|(end, step)| range.point(range.to_line(end) + step).0);
    (0..count).map(|index| low + (high - low) * index as f64 / (count - 1) as f64).collect()
}

/// Around the study's values of a parameter, or around a constant's value if it has a range.
fn stretch(frame: &Frame, name: Name, count: usize) -> Option<Vec<f64>> {
    let Some(index) = frame.parameters.iter().position(|own| own.name == name) else {
        let range = frame.constants.iter().find(|own| own.name == name)?.range?;
        return Some(around(&[frame.values[&name]], range, count));
    };
    let values = frame.points.iter().map(|point| point[index]).collect_vec();
    Some(around(&values, frame.parameters[index].range, count))
}

/// NaN where the value cannot be had, which leaves a gap.
fn drawn(term: &Expr, values: Values) -> f64 {
    Evaluator::new(values).derived(term, WANTED).map_or(f64::NAN, |estimate| estimate.value)
}

/// At the point with some parameters or constants moved, if that is still in the parameter space.
fn drawn_near(term: &Expr, frame: &Frame, point: &[f64], moved: &[(Name, f64)]) -> f64 {
    let coordinate = |(name, value): (Name, &f64)| moved.iter().find(|own| own.0 == name).map_or(*value, |own| own.1);
    let point = frame.parameter_names().into_iter().zip(point).map(coordinate).collect_vec();
    let values = frame.values_at(&point).into_iter().chain(moved.iter().copied()).collect();
    if frame.contains(&point) { drawn(term, values) } else { f64::NAN }
}

/// Of every term against every parameter.
pub fn graphs(frame: &Frame, check: &Report, point: &[f64]) -> Vec<Graph> {
    let graph = |(formula, (along, name)): (&Formula, (usize, Name))| {
        let (candidate, tree) = (formula.candidate.clone()?, formula.tree.as_ref()?);
        let count = if tree.is_costly() { (24 / point.len()).max(12) } else { 120 };
        let at = |value: f64| (value, drawn_near(tree, frame, point, &[(name, value)]));
        let points = stretch(frame, name, count)?.into_par_iter().map(at).collect();
        Some(Graph { candidate, interest: formula.parameter.clone(), quantity: formula.quantity, along, points })
    };
    let terms = check
        .formulas
        .iter()
        .filter(|formula| !matches!(formula.quantity, Quantity::Jacobian | Quantity::Shift | Quantity::Stretch));
    iproduct!(terms, frame.parameter_names().into_iter().enumerate()).filter_map(graph).collect()
}

/// Of the first term that varies with a constant or with two parameters, for the best matched candidate that has one.
pub fn contour(frame: &Frame, check: &Report, point: &[f64]) -> Option<Contour> {
    let mut standings = check.candidates.iter().sorted_by_key(|standing| standing.matching.max(Order::First));
    standings.find_map(|standing| {
        let tree = |quantity: Quantity| {
            let is_own = |formula: &&Formula| {
                (formula.quantity, formula.candidate.as_ref(), &formula.parameter)
                    == (quantity, Some(&standing.candidate), &standing.parameter)
            };
            check.formulas.iter().find(is_own)?.tree.as_ref()
        };
        let quantities = if tree(Quantity::Delta1)?.is_zero() {
            [Quantity::Delta2, Quantity::Delta2Published]
        } else {
            [Quantity::Delta1, Quantity::Delta2]
        };
        let first = tree(quantities[0])?;
        let count = if first.is_costly() { 12 } else { 70 };
        let mut held = frame.parameter_names().into_iter().filter(|name| first.has(*name));
        let x = held.next().unwrap_or(frame.parameters[0].name);
        let constants = frame.constant_names().into_iter().filter(|name| first.has(*name));
        let mut others = constants.chain(held.filter(|_| !first.is_costly()));
        let (xs, (y, ys)) = (stretch(frame, x, count)?, others.find_map(|y| Some((y, stretch(frame, y, count)?)))?);
        let surface = |quantity: Quantity| {
            let (tree, grid) = (tree(quantity)?, iproduct!(ys.iter().copied(), xs.iter().copied()));
            Some((quantity, grid.map(|(up, across)| drawn_near(tree, frame, point, &[(x, across), (y, up)])).collect()))
        };
        let surfaces = quantities.into_iter().filter_map(surface).collect();
        let (candidate, interest) = (standing.candidate.clone(), standing.parameter.clone());
        Some(Contour { candidate, interest, axes: [(x.to_string(), xs), (y.to_string(), ys)], surfaces })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::tests::formula;

    #[test]
    fn a_plot_draws_neither_rounding_noise_nor_a_missing_value() {
        let at = |text: &str, t: f64| drawn(&formula(text), Values::from([("t".into(), t)]));
        assert!((at("(exp(t) - 1 - t - t^2/2) / t^3", 1e-6) - 1.0 / 6.0).abs() < 1e-3);
        assert!(at("log(t)", -1.0).is_nan());
    }
}
