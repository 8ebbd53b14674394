//! Control variates: products of standardized sums of the log-likelihood's derivatives and of the Jacobian's terms.

use itertools::Itertools;
use nalgebra::DVector;

use super::cell::stream;
use super::cumulants::{Monomial, Monomials};
use super::{Contest, keys_of};
use crate::expr::{Expr, Func, Values};
use crate::kernel::Program;
use crate::methods::Recipe;
use crate::model::{Equation, Model, Sampler};
use crate::numeric::{Interval, Row};

/// Observations drawn at θ0, to standardize functions by.
pub struct Pilot<'a> {
    equation: &'a Equation,
    known: Values,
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

    fn values(&self, function: &Expr) -> DVector<f64> {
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

pub struct Controls {
    /// Of one observation, uncorrelated and of variance 1 in the pilot. The first is the score.
    pub functions: Vec<Expr>,
    pub monomials: Monomials,
    pub cumulants: Vec<f64>,
    /// For each recipe, the monomials to regress on, in order of degree.
    pub chosen: Vec<Vec<usize>>,
    /// The power of n^(−1/2) up to which they absorb Z.
    depth: usize,
}

/// A function with its values in the pilot, and the power of n^(−1/2) at which it enters Z.
struct Basis {
    function: Expr,
    values: DVector<f64>,
    order: usize,
    of_jacobian: bool,
}

impl Controls {
    /// How many of a recipe's controls occur in this power of Z.
    pub fn count_for(&self, recipe: usize, power: usize) -> usize {
        self.chosen[recipe]
            .iter()
            .filter(|monomial| self.monomials.list[**monomial].len() <= self.depth + power)
            .count()
    }

    /// The size at which the sums of the score and of the curvature begin to look normal: their largest excess kurtosis.
    /// It comes from quadrature, so it sees observations that are too rare for any pilot.
    pub fn onset(&self) -> f64 {
        let cumulant = |function: usize, order: usize| self.cumulants[self.monomials.position(&vec![function; order])];
        (0..self.functions.len().min(2)).map(|own| cumulant(own, 4) / cumulant(own, 2).powi(2)).fold(0.0, f64::max)
    }

    /// For the terms up to this order. The third is a slope in 1/n, which magnifies noise, so its controls go one step deeper.
    pub fn new(contest: &Contest, pilot: &Pilot, order: usize) -> Self {
        let (model, equation, theta) = (contest.model, contest.equation, contest.model.theta());
        let at_truth = [(theta, Expr::decimal(pilot.known[&theta]))];
        let (mut basis, depth) = (Vec::<Basis>::new(), 2 * order - 2);
        let mut add = |members: &mut Vec<usize>, function: &Expr, order: usize, of_jacobian: bool| {
            let Some(own) = orthogonal(&model.frame.settle(function).with_all(&at_truth), members, &basis, pilot)
            else {
                return;
            };
            let known = basis
                .iter()
                .position(|other| (&other.values - &own.1).amax().min((&other.values + &own.1).amax()) < 1e-7);
            members.push(known.unwrap_or(basis.len()));
            basis.extend(known.is_none().then_some(Basis { function: own.0, values: own.1, order, of_jacobian }));
        };
        let mut shared = Vec::new();
        for (order, derivative) in equation.log_density.derivatives(theta, depth + 1)[1..].iter().enumerate() {
            add(&mut shared, derivative, order, false);
        }
        let members = |recipe: &Recipe| {
            let Recipe::Jacobian(target) = recipe else { return shared.clone() };
            let sources = [&target.jacobian].into_iter().chain(target.estimate.iter().map(|(_, estimate)| estimate));
            let terms = sources
                .flat_map(|source| source.without_sd().arguments_of(&[Func::Mean]))
                .map(|term| term.derivatives(theta, depth - 1))
                .collect_vec();
            let mut members = shared.clone();
            itertools::iproduct!(0..depth, &terms)
                .for_each(|(derivative, term)| add(&mut members, &term[derivative], derivative.max(1) + 1, true));
            members
        };
        let members = contest.recipes.iter().map(members).collect_vec();
        let wanted = members.iter().map(|members| monomials_of(members, &basis, depth, order)).collect_vec();

        // A control is trusted only if its functions have four moments.
        let monomials = Monomials::containing(
            wanted.iter().flatten().cloned().chain((0..basis.len()).map(|function| vec![function; 4])),
        );
        let functions = basis.into_iter().map(|basis| basis.function).collect_vec();
        let generated = equation
            .generated
            .iter()
            .map(|(name, value)| (*name, model.frame.settle(value).with_all(&at_truth)))
            .collect_vec();
        let mut cumulants = monomials.cumulants_of(
            &functions.iter().map(|function| function.with_all(&generated)).collect_vec(),
            &equation.draws,
            &pilot.known,
            1e-8,
        );
        let is_usable = |monomial: &&Monomial| {
            [&monomial[..]]
                .into_iter()
                .chain(monomial.iter().map(|function| &monomials.list[monomials.position(&[*function; 4])][..]))
                .all(|own| cumulants[monomials.position(own)].is_finite())
        };
        let chosen = wanted
            .iter()
            .map(|wanted| wanted.iter().filter(is_usable).map(|monomial| monomials.position(monomial)).collect())
            .collect();
        cumulants.iter_mut().filter(|cumulant| !cumulant.is_finite()).for_each(|cumulant| *cumulant = 0.0);
        Self { functions, monomials, cumulants, chosen, depth }
    }
}

/// What a function adds to the `members` of the basis, standardized. None if that is next to nothing.
fn orthogonal(function: &Expr, members: &[usize], basis: &[Basis], pilot: &Pilot) -> Option<(Expr, DVector<f64>)> {
    let values = pilot.values(function);
    let (mut rest, mut terms) = (values.add_scalar(-values.mean()), vec![function - Expr::decimal(values.mean())]);
    for member in members.iter().map(|member| &basis[*member]) {
        let share = rest.dot(&member.values) / rest.len() as f64;
        rest -= &member.values * share;
        terms.push(&member.function * Expr::decimal(-share));
    }
    let spread = rest.variance().sqrt();
    (spread > 1e-4 * values.variance().sqrt() && spread > 1e-9 * values.mean().abs())
        .then(|| (terms.into_iter().sum::<Expr>() * Expr::decimal(1.0 / spread), rest / spread))
}

/// The monomials that occur in Z, Z², … Z^order up to n^(−depth/2).
fn monomials_of(members: &[usize], basis: &[Basis], depth: usize, order: usize) -> Vec<Monomial> {
    let all =
        (1..=depth + order).flat_map(|degree| members.iter().copied().sorted().combinations_with_replacement(degree));
    let occurs = |monomial: &Monomial| {
        let own = monomial.iter().filter(|function| basis[**function].of_jacobian).count();
        // A product of two of the Jacobian's sums comes from its curvature, one order early.
        let entry = monomial.iter().map(|function| basis[*function].order).sum::<usize>() - own.saturating_sub(1);
        entry <= depth && own <= 2 && monomial.len() + if own > 0 { 2 } else { 0 } <= depth + order
    };
    all.filter(occurs).collect()
}
