//! From the density of several parameters to that of the interest, by integrating the nuisance parameters out.

mod chart;
mod cut;
mod density;
mod marginal;
mod minors;
mod nest;
mod normal;
mod part;
mod plane;
mod probit;
mod rule;
mod search;
mod sobol;
mod spine;
mod stream;
mod table;
mod track;

use std::sync::Arc;

use itertools::Itertools;

pub use marginal::Marginal;
pub use minors::most_rows;
pub use search::{Summit, summits};
pub use stream::Stream;

use super::{Accuracy, Coordinates, Plan};
use crate::expr::Expr;
use crate::model::{Equation, Frame, Interest, Target};
use crate::numeric::surrogate::Lattice;
use chart::Chart;
use nest::Nest;
use normal::NormalBlock;
use part::Part;
use probit::Probit;

/// Up to this many dimensions are integrated by quadrature, and more by sampling.
const MAX_NESTED: usize = 5;
/// A part that costs more than this is worth a surrogate.
const WORTH_REPLACING: f64 = 250.0;

/// The candidates' densities, compiled for one kind of data and one interest.
#[derive(Clone)]
pub struct Joint {
    chart: Chart,
    /// The likelihood is first.
    parts: Vec<Part>,
    candidates: usize,
    has_poles: bool,
    /// Whether the likelihood's sums over the rows stay while the last level moves.
    keeps_sums: bool,
    /// The logarithms of the constant that the integral in closed form leaves out, and of the coordinates' Jacobian at the anchor.
    closed_mass: f64,
}

impl Joint {
    /// With no targets it is the bare likelihood, over all the parameters.
    pub fn new(
        plan: &mut Plan,
        equation: &Equation,
        frame: &Frame,
        (interest, anchor): (&Interest, &[f64]),
        targets: &[Target],
    ) -> Self {
        let (probit, argument) = Probit::of(interest, frame).unzip();
        let interest = argument.as_ref().unwrap_or(interest);
        let (coordinates, names) = (Coordinates::new(frame, interest, anchor), frame.parameter_names());
        let convert = |expr: &Expr| coordinates.convert(expr);
        let gaps =
            chart::support(equation, frame).iter().map(convert).chain(coordinates.conditions.clone()).collect_vec();
        let lines = (0..names.len()).map(|index| plan.along(frame, index)).collect_vec();
        let steadied = |expr: &Expr, how: fn(&Plan, &Expr) -> Expr| {
            lines.iter().fold(frame.settle(expr), |expr, line| how(line, &expr))
        };
        let log_density = steadied(&equation.log_density, Plan::steadied_logarithm);
        // Multiplied out, the residual of a curve that fits closely would lose its digits.
        let expands = plan.separates && equation.design.names.iter().all(|name| !log_density.has(*name));
        let log_density = if expands { coordinates.expand(&log_density) } else { convert(&log_density) };
        let stretch = if targets.is_empty() { 0.into() } else { coordinates.log_stretch() };
        let steady = |expr: &Expr| convert(&steadied(expr, Plan::steadied_factor));
        let factors = targets.iter().map(|target| steady(&target.jacobian).log_abs()).collect_vec();
        let volumes = targets.iter().map(|target| Some(target.volume.as_ref()?.map(steady))).collect_vec();

        let nuisance = (0..names.len()).filter(|own| *own != interest.replaces);
        let slopes = volumes.iter().flatten().flat_map(|volume| volume.rows.concat()).collect_vec();
        let free = nuisance.clone().filter(|_| !targets.is_empty()).map(|own| names[own]).collect_vec();
        let block = NormalBlock::find(
            &log_density,
            &free,
            &[&gaps[..], &factors, &slopes, std::slice::from_ref(&stretch)].concat(),
        );
        // A sum over the observations is kept while its parameters stay, so those are the outer levels.
        let summed = plan.summed(&log_density);
        let inner = nuisance
            .filter(|own| !block.names.contains(&names[*own]))
            .sorted_by_key(|own| !summed.iter().any(|term| term.has(names[*own])));
        let order = [interest.replaces].into_iter().chain(inner).collect_vec();
        let keeps_sums = !summed.iter().any(|term| term.has(names[order[order.len() - 1]]));
        let chart = Chart::new(plan, coordinates, probit, &order, &gaps);

        let has_kinks = |expr: &Expr| names.iter().any(|name| !expr.kinks(*name).is_empty());
        let has_corners = equation.likelihood_has_kinks || interest.has_poles || chart.has_corners();
        let mut parts = vec![Part::likelihood(plan, &log_density, &stretch, &block, has_corners)];
        for (owner, (target, (factor, volume))) in targets.iter().zip(factors.iter().zip(volumes)).enumerate() {
            parts.push(Part::factor(plan, factor, owner, has_kinks(&target.jacobian)));
            let is_kinked = target.volume.iter().flat_map(|own| own.rows.iter().flatten()).any(has_kinks);
            parts.extend(volume.map(|volume| Part::volume(plan, volume, owner, is_kinked, equation.is_discrete())));
        }
        let closed_mass = block.names.len() as f64 * std::f64::consts::TAU.ln() / 2.0
            + stretch.value(&names.iter().map(|name| (*name, 0.0)).collect());
        Self { chart, parts, candidates: targets.len(), has_poles: interest.has_poles, keeps_sums, closed_mass }
    }

    fn is_kinked(&self, candidate: usize) -> bool {
        self.parts.iter().any(|part| part.is_kinked && part.owner.is_none_or(|owner| owner == candidate))
    }

    fn is_sampled(&self) -> bool {
        self.chart.depth() > MAX_NESTED
    }

    fn nest(&self, accuracy: Accuracy) -> Nest {
        let slack = |candidate: usize| self.is_kinked(candidate).then_some(accuracy.kinked / accuracy.smooth);
        Nest::new(self.chart.depth(), accuracy.smooth, (0..self.candidates).map(slack).collect())
    }

    /// About how many values of the density one value of the interest takes.
    fn inner_nodes(&self) -> f64 {
        14f64.powi(self.chart.depth().min(MAX_NESTED) as i32 - 1).min(12_000.0)
    }

    /// The error allowed in a part's surrogate. What it misses changes sign, and mostly cancels in H.
    fn allowed(&self, part: usize, accuracy: Accuracy) -> f64 {
        let least: f64 = [0.0, 3e-7, 1e-6, 3e-3][self.chart.depth().clamp(3, MAX_NESTED + 1) - 3];
        least.max(if self.parts[part].is_kinked { accuracy.kinked } else { 10.0 * accuracy.smooth })
    }

    /// Those with at most this many nodes. Sampling moves every score at once, so a long polynomial saves nothing there.
    fn lattices(&self, part: usize, most: f64) -> impl Iterator<Item = Arc<Lattice>> + use<> {
        let dearest = if self.is_sampled() { self.parts[part].cost / 3.0 } else { f64::INFINITY };
        Lattice::all(self.chart.depth(), most).take_while(move |lattice| lattice.cost() < dearest)
    }
}
