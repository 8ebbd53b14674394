//! The coverage expansion from first principles, for any model and Jacobian, any number of parameters and any order.
//!
//! With θ = θ0 + y/√n, the density is expanded and integrated to H, H is inverted to Z = Φ⁻¹(H),
//! and the moments of Z give its distribution. No coefficient of the result is written here.
//! The first parameter is the interest, and the others are integrated out.

mod cumulant;
mod index;
mod polynomial;
#[cfg(test)]
mod tests;

pub use cumulant::{Cumulant, Member};
pub use index::Index;

use crate::expr::Expr;
use cumulant::{Moments, reduced};
use polynomial::{Series, ratio};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variable {
    /// y minus the score, while integrating. In the result it is z.
    Point,
    /// The same for a nuisance parameter.
    Nuisance(usize),
    /// √n times the member's distance from its limit.
    Sum(Member),
    Cumulant(Cumulant),
}

fn score(axis: usize) -> Series {
    Series::variable(Variable::Sum(Member::Likelihood(Index::of([axis]))))
}

/// (P[H ≤ Φ(z)] − Φ(z))/φ(z), as a polynomial in n^(−1/2), z and the cumulants.
pub struct Coverage(Series);

impl Coverage {
    /// For `size` parameters.
    pub fn to_order(order: usize, size: usize) -> Self {
        Self::with_moments(order, order, size)
    }

    /// Uses E[He_k(Z)] up to k = `moments`. Those past the order vanish.
    fn with_moments(order: usize, moments: usize, size: usize) -> Self {
        let (z, mut known) = (normal_score(order, size), Moments::default());
        let term = |k: usize| {
            let mean = hermite(k, &z, order).replaced(
                order,
                |variable| matches!(variable, Variable::Sum(_)),
                |sums, spare| {
                    let members: Vec<Member> = sums
                        .iter()
                        .filter_map(|sum| if let Variable::Sum(member) = sum { Some(*member) } else { None })
                        .collect();
                    known.of(&members, spare)
                },
            );
            mean.times(&hermite(k - 1, &Series::variable(Variable::Point), order), order)
                .scaled(ratio(-1, factorial(k)))
        };
        Self((1..=moments).map(term).sum())
    }

    /// The coefficient of n^(−order/2)·z^power, with `value` for each cumulant in coordinates where I is the identity.
    pub fn coefficient(&self, order: usize, power: usize, mut value: impl FnMut(&Cumulant) -> Expr) -> Expr {
        let wanted = self.0.0.iter().filter(|((own, variables), _)| {
            *own == order && variables.iter().filter(|variable| **variable == Variable::Point).count() == power
        });
        let mut factor =
            |variable: &Variable| if let Variable::Cumulant(cumulant) = variable { value(cumulant) } else { 1.into() };
        wanted
            .map(|((_, variables), number)| {
                variables.iter().map(&mut factor).product::<Expr>() * Expr::num(number.clone())
            })
            .sum()
    }
}

fn factorial(k: usize) -> i64 {
    (1..=k as i64).product()
}

fn hermite(k: usize, x: &Series, order: usize) -> Series {
    let step = |(before, last): (Series, Series), j: usize| {
        (last.clone(), x.times(&last, order).plus(before.scaled(ratio(-(j as i64), 1))))
    };
    (0..k).fold((Series::default(), Series::one()), step).1
}

/// The density over its leading normal factor φ(x), with y = score + x.
fn density(order: usize, size: usize) -> Series {
    let offset = |axis: usize| Series::variable(if axis == 0 { Variable::Point } else { Variable::Nuisance(axis) });
    let term = |index: Index| {
        let (likelihood, jacobian) = (Member::Likelihood(index), Member::Jacobian(index));
        let parts = [
            reduced(&[likelihood], 0, Index::default()),
            Series::variable(Variable::Sum(likelihood)),
            reduced(&[jacobian], 0, Index::default()),
            Series::variable(Variable::Sum(jacobian)),
        ];
        // For k derivatives these are of order k − 2, k − 1, k and k + 1. Those of order 0 make φ(x).
        let sized = parts
            .into_iter()
            .zip(index.order()..)
            .filter(|(_, size)| *size > 2)
            .map(|(part, size)| part.times(&Series::term(ratio(1, index.factorial()), size - 2, vec![]), order));
        index
            .axes()
            .into_iter()
            .fold(sized.sum::<Series>(), |term, axis| term.times(&score(axis).plus(offset(axis)), order))
    };
    let exponent: Series = (1..=order + 2).flat_map(|k| Index::all(k, size)).map(term).sum();
    exponent.composed(order, |k| Series::term(ratio(1, factorial(k)), 0, vec![]))
}

/// The same for the interest alone.
fn marginal(order: usize, size: usize) -> Series {
    let moment = |count: i64| if count % 2 == 0 { (1..count).step_by(2).product() } else { 0 };
    density(order, size).replaced(
        order,
        |variable| matches!(variable, Variable::Nuisance(_)),
        |offsets, _| {
            let moments = offsets.chunk_by(|a, b| a == b).map(|same| moment(same.len() as i64));
            Series::term(ratio(moments.product(), 1), 0, vec![])
        },
    )
}

/// Z = Φ⁻¹(H(θ0)), in the centred sums.
fn normal_score(order: usize, size: usize) -> Series {
    let (density, edge) = (marginal(order, size), score(0).scaled(ratio(-1, 1)));
    // The integral of x^k·φ(x) up to the edge is m_k·Φ(edge) − r_k·φ(edge).
    let (mut m, mut r) = (vec![Series::one(), Series::default()], vec![Series::default(), Series::one()]);
    for (k, power) in (2..).zip(edge.powers(3 * order, order).into_iter().skip(1)) {
        m.push(m[k - 2].scaled(ratio(k as i64 - 1, 1)));
        r.push(r[k - 2].scaled(ratio(k as i64 - 1, 1)).plus(power));
    }
    let [mass, deficit] = [m, r].map(|table| {
        density.replaced(order, |variable| *variable == Variable::Point, |points, _| table[points.len()].clone())
    });
    let sign = |k: usize| if k.is_multiple_of(2) { 1 } else { -1 };
    let inverse_mass = mass
        .plus(Series::term(ratio(-1, 1), 0, vec![]))
        .composed(order, |k| Series::term(ratio(sign(k), 1), 0, vec![]));
    // H = Φ(edge) + φ(edge)·excess. Each round of solving Φ(edge + shift) = H gains one order.
    let excess = deficit.times(&inverse_mass, order).scaled(ratio(-1, 1));
    let beyond_linear = |k: usize| {
        if k < 2 { Series::default() } else { hermite(k - 1, &edge, order).scaled(ratio(sign(k), factorial(k))) }
    };
    let shift = (1..order).fold(excess.clone(), |shift, _| excess.clone().plus(shift.composed(order, beyond_linear)));
    edge.plus(shift)
}
