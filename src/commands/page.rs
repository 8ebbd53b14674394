//! `report`: everything that the page shows.

use itertools::Itertools;

use super::{CheckOptions, Derivation, SimulateOptions};
use crate::error::Result;
use crate::evidence::Measure;
use crate::expr::{Expr, Values};
use crate::kernel::{Evaluator, Wanted};
use crate::model::Settings;
use crate::numeric::Interval;
use crate::report::{Quantity, Report, Status};
use crate::theory::Order;

type Graph = Vec<(f64, f64)>;

const SIZES: [usize; 5] = [8, 16, 32, 64, 128];

/// The contents of a report page.
pub struct Page {
    /// None if every candidate is a method.
    pub(crate) check: Option<Report>,
    /// At third order, the derived values with the n needed.
    pub(crate) ranking: Option<Report>,
    /// Each candidate's terms against θ.
    pub(crate) terms: Vec<(String, Quantity, Graph)>,
    /// Coverage against n, and against the level, at one point.
    pub(crate) coverage: Report,
    pub(crate) distribution: Report,
    pub(crate) contour: Option<Contour>,
    pub(crate) text: String,
}

/// A candidate's terms over θ and a constant.
pub struct Contour {
    pub candidate: String,
    pub axes: [(String, Vec<f64>); 2],
    /// Row by row.
    pub surfaces: Vec<(Quantity, Vec<f64>)>,
}

impl Page {
    /// The outcome of its check.
    pub fn status(&self) -> Status {
        self.check.as_ref().map_or(Status::Done, |check| check.status)
    }
}

/// Points that cover the values and some way around them.
fn around(values: &[f64], range: Interval, count: usize) -> Vec<f64> {
    let (low, high) = values.iter().copied().minmax().into_option().unwrap_or((0.0, 0.0));
    let step = if high > low { 0.1 } else { 1.1 } * if range == Interval::LINE { (high - low).max(1.0) } else { 1.0 };
    let [low, high] = [(low, -step), (high, step)].map(|(end, step)| range.point(range.to_line(end) + step).0);
    (0..count).map(|index| low + (high - low) * index as f64 / (count - 1) as f64).collect()
}

/// A term's value as closely as a plot shows it. Where that cannot be had it is NaN, which leaves a gap.
fn drawn(term: &Expr, values: Values) -> f64 {
    let wanted = Wanted { share: 1e-3, floor: 1e-3, is_thorough: false };
    Evaluator::new(values).estimate(term, wanted).map_or(f64::NAN, |estimate| estimate.value)
}

impl Derivation {
    /// Checks, simulates and tabulates, for [`Page::to_html`].
    pub fn page(&self, options: &CheckOptions) -> Result<Page> {
        let (model, points) = (&self.model, self.model.thetas());
        let served = model.select(&mut Vec::new(), |candidate| candidate.lacks_values())?;
        let jacobians = served
            .iter()
            .filter(|candidate| candidate.jacobian().is_some())
            .map(|candidate| candidate.name.clone())
            .collect_vec();
        let checked = (!jacobians.is_empty())
            .then(|| self.with(Settings { candidates: jacobians, ..self.settings.clone() }))
            .transpose()?;
        let check = checked.as_ref().map(|checked| checked.check(options)).transpose()?;
        let ranking = checked.filter(|_| options.order == 3).map(|checked| checked.derive(3)).transpose()?;

        let is_several = model.frame.parameters.len() > 1;
        let sizes = if model.equation.is_discrete() {
            model.sizes.iter().copied().sorted().collect_vec()
        } else {
            SIZES.into()
        };
        let at = vec![points[if is_several { 0 } else { points.len() / 2 }]];
        let simulate = |sizes: Vec<usize>, levels: Vec<f64>, measure: Vec<Measure>| {
            let own = SimulateOptions {
                levels,
                measure,
                reps: if is_several { 10_000 } else { 200_000 },
                seed: options.seed,
                progress: options.progress,
                ..SimulateOptions::default()
            };
            self.with(Settings { at: at.clone(), sizes, ..self.settings.clone() })?.simulate(&own)
        };
        let coverage = simulate(sizes.clone(), vec![0.05, 0.95], vec![Measure::Coverage, Measure::Length])?;
        let distribution = simulate(
            sizes.into_iter().step_by(2).take(2).collect(),
            (1..100).map(|step| f64::from(step) / 100.0).collect(),
            vec![Measure::Coverage],
        )?;

        let formulas =
            check.iter().flat_map(|check| &check.formulas).filter(|formula| formula.quantity != Quantity::Jacobian);
        let along = |tree: &Expr| {
            let thetas = around(&points, model.frame.range(), if tree.is_closed_form() { 120 } else { 24 });
            thetas.into_iter().map(|theta| (theta, drawn(tree, model.frame.values_at(&[theta])))).collect()
        };
        let terms = formulas
            .filter_map(|formula| Some((formula.candidate.clone()?, formula.quantity, along(formula.tree.as_ref()?))))
            .collect();
        let contour = check.as_ref().and_then(|check| self.contour(check));
        Ok(Page { check, ranking, terms, coverage, distribution, contour, text: model.source.text.clone() })
    }

    /// Of the first term that varies with a constant, for the best matched candidate that has one.
    fn contour(&self, check: &Report) -> Option<Contour> {
        let frame = &self.model.frame;
        let standings = check.candidates.iter().sorted_by_key(|standing| standing.matching.max(Order::First));
        itertools::iproduct!(standings, &frame.constants).find_map(|(standing, constant)| {
            let tree = |quantity: Quantity| check.formula(quantity, Some(&standing.candidate))?.tree.clone();
            let quantities = if tree(Quantity::Delta1)?.is_zero() {
                [Quantity::Delta2, Quantity::Delta2Published]
            } else {
                [Quantity::Delta1, Quantity::Delta2]
            };
            let first = tree(quantities[0]).filter(|tree| tree.has(constant.name))?;
            let count = if first.is_closed_form() { 70 } else { 12 };
            let (thetas, values) = (
                around(&self.model.thetas(), frame.range(), count),
                around(&[frame.values[&constant.name]], constant.range?, count),
            );
            let surface = |quantity: Quantity| {
                let (tree, at) = (tree(quantity)?, |theta: f64, value: f64| {
                    frame.values_at(&[theta]).into_iter().chain([(constant.name, value)]).collect()
                });
                Some((
                    quantity,
                    itertools::iproduct!(&values, &thetas)
                        .map(|(value, theta)| drawn(&tree, at(*theta, *value)))
                        .collect(),
                ))
            };
            let surfaces = quantities.into_iter().filter_map(surface).collect();
            Some(Contour {
                candidate: standing.candidate.clone(),
                axes: [(frame.theta().to_string(), thetas), (constant.name.to_string(), values)],
                surfaces,
            })
        })
    }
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
