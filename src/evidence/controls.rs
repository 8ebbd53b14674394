//! Control variates: products of standardized sums of the log-likelihood's derivatives and of the Jacobian's terms.

use itertools::Itertools;
use nalgebra::DVector;

use super::Contest;
use super::cumulants::{Monomial, Monomials};
use super::pilot::Pilot;
use crate::expr::{Expr, Func};
use crate::methods::Recipe;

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
