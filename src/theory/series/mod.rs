//! The coverage expansion from first principles, for any model and Jacobian and to any order.
//!
//! With θ = θ0 + y/√n, the density is expanded and integrated to H, H is inverted to Z = Φ⁻¹(H),
//! and the moments of Z give its distribution. No coefficient of the result is written here.

mod cumulant;
mod polynomial;

pub use cumulant::{Cumulant, Member};

use crate::expr::Expr;
use cumulant::{Moments, reduced};
use polynomial::{Series, ratio};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variable {
    /// y minus the score, while integrating. In the result it is z.
    Point,
    /// √n times the member's distance from its limit.
    Sum(Member),
    Cumulant(Cumulant),
}

const SCORE: Variable = Variable::Sum(Member::Likelihood(1));

/// (P[H ≤ Φ(z)] − Φ(z))/φ(z), as a polynomial in n^(−1/2), z and the cumulants.
pub struct Coverage(Series);

impl Coverage {
    pub fn to_order(order: usize) -> Self {
        Self::with_moments(order, order)
    }

    /// Uses E[He_k(Z)] up to k = `moments`. Those past the order vanish.
    fn with_moments(order: usize, moments: usize) -> Self {
        let (z, mut known) = (normal_score(order), Moments::default());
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

    /// The coefficient of n^(−order/2)·z^power, with `value` for each cumulant in the units where I = 1.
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
fn density(order: usize) -> Series {
    let powers = Series::variable(SCORE).plus(Series::variable(Variable::Point)).powers(order + 2, order);
    let term = |k: usize| {
        let (likelihood, jacobian) = (Member::Likelihood(k), Member::Jacobian(k));
        let parts = [
            reduced(&[likelihood], 0, 0),
            Series::variable(Variable::Sum(likelihood)),
            reduced(&[jacobian], 0, 0),
            Series::variable(Variable::Sum(jacobian)),
        ];
        // These are of order k − 2, k − 1, k and k + 1. Those of order 0 make φ(x).
        let sized = parts
            .into_iter()
            .zip(k..)
            .filter(|(_, size)| *size > 2)
            .map(|(part, size)| part.times(&Series::term(ratio(1, factorial(k)), size - 2, vec![]), order));
        sized.sum::<Series>().times(&powers[k], order)
    };
    (1..=order + 2).map(term).sum::<Series>().composed(order, |k| Series::term(ratio(1, factorial(k)), 0, vec![]))
}

/// Z = Φ⁻¹(H(θ0)), in the centred sums.
fn normal_score(order: usize) -> Series {
    let (density, edge) = (density(order), Series::variable(SCORE).scaled(ratio(-1, 1)));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::algebra::Domain;
    use crate::numeric::Interval;
    use crate::theory::contraction::Calculus;

    /// I, m3 and J(θ0, θ) as Taylor polynomials with a free symbol for every coefficient that can matter.
    #[test]
    fn the_engine_gives_back_the_short_formulas_and_the_missing_term() {
        let (theta, truth) = ("t".into(), "t0".into());
        let formula = |text: &str| crate::expr::parse(text).unwrap().expr;
        let (information, m3) = (formula("i + i1*t + i2*t^2 + i3*t^3"), formula("m + m1*t + m2*t^2"));
        let log_jacobian = formula("a*t + b*t^2 + c*t*t0 + d*t0 + e*t0^2 + f*t^3 + g*t^2*t0 + h*t*t0^2");
        let on_diagonal = |expr: Expr| expr.with(truth, &Expr::sym(theta));
        let slope = log_jacobian.diff(theta);
        let parts = [slope.clone(), slope.diff(theta), slope.diff(truth)].map(on_diagonal);
        let calculus = Calculus { parameters: &[theta], tidy: &Expr::clone };
        let geometry = calculus.geometry(&vec![vec![information.recip()]], &|_| m3.clone(), &Expr::sym(theta));
        let [first, published, second] = calculus.terms(&geometry, &log_jacobian, &[truth]);

        let value = |cumulant: &Cumulant| {
            let function = match (&cumulant.members[..], cumulant.correction) {
                ([Member::Likelihood(2)], 0) => -&information,
                ([Member::Likelihood(3)], 0) => m3.clone(),
                ([Member::Jacobian(k)], 0) => on_diagonal(log_jacobian.derivatives(theta, *k).remove(*k)),
                // Anything else must cancel.
                _ => Expr::sym(format!("{cumulant:?}").as_str()),
            };
            function.derivatives(theta, cumulant.derivative).remove(cumulant.derivative)
                / information.sqrt().pow(cumulant.weight() as i64)
        };
        let coverage = Coverage::to_order(2);
        let domain = Domain::default().with("i".into(), Interval::POSITIVE);
        let vanishes = |expr: Expr| domain.simplify(&expr.with(theta, &0.into())).is_zero();
        assert!(vanishes(coverage.coefficient(1, 0, value) - first));
        assert!(vanishes(coverage.coefficient(2, 1, value) - second));
        assert!(vanishes(coverage.coefficient(2, 0, value)));
        assert!(!vanishes(coverage.coefficient(2, 1, value) - &published));
        assert!(vanishes(coverage.coefficient(2, 1, value) - published + &parts[2] / &information));
    }

    #[test]
    fn further_hermite_moments_add_nothing() {
        assert_eq!(Coverage::with_moments(3, 6).0, Coverage::to_order(3).0);
        assert!(!Coverage::to_order(3).0.0.is_empty());
    }
}
