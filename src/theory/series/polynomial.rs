//! Sparse polynomials with exact coefficients, cut off at a power of n^(−1/2).

use std::collections::BTreeMap;
use std::iter::Sum;

use num_traits::{One, Zero};

use super::Variable;
use crate::expr::Rational;

/// The power of n^(−1/2), and the variables in order, repeated as often as they occur.
pub type Monomial = (usize, Vec<Variable>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series(pub BTreeMap<Monomial, Rational>);

pub fn ratio(numerator: i64, denominator: i64) -> Rational {
    Rational::new(numerator.into(), denominator.into())
}

impl Series {
    pub fn term(coefficient: Rational, order: usize, mut variables: Vec<Variable>) -> Self {
        variables.sort();
        Self((!coefficient.is_zero()).then_some(((order, variables), coefficient)).into_iter().collect())
    }

    pub fn one() -> Self {
        Self::term(Rational::one(), 0, vec![])
    }

    pub fn variable(variable: Variable) -> Self {
        Self::term(Rational::one(), 0, vec![variable])
    }

    pub fn plus(self, other: Self) -> Self {
        [self, other].into_iter().sum()
    }

    pub fn scaled(&self, factor: Rational) -> Self {
        self.times(&Self::term(factor, 0, vec![]), usize::MAX)
    }

    /// The product, without the powers above `order`.
    pub fn times(&self, other: &Self, order: usize) -> Self {
        let pairs = itertools::iproduct!(&self.0, &other.0).filter(|((a, _), (b, _))| a.0 + b.0 <= order);
        pairs.map(|((a, x), (b, y))| Self::term(x * y, a.0 + b.0, [&a.1[..], &b.1].concat())).sum()
    }

    /// 1, self, self², … up to the power `count`.
    pub fn powers(&self, count: usize, order: usize) -> Vec<Self> {
        std::iter::successors(Some(Self::one()), |power| Some(power.times(self, order))).take(count + 1).collect()
    }

    /// Σ coefficient(k)·self^k, for a series with no term of order 0.
    pub fn composed(&self, order: usize, coefficient: impl Fn(usize) -> Self) -> Self {
        self.powers(order, order).iter().enumerate().map(|(k, power)| power.times(&coefficient(k), order)).sum()
    }

    /// Replaces the chosen variables of each term by what `value` makes of them together, given the order still to spare.
    pub fn replaced(
        &self,
        order: usize,
        chosen: impl Fn(&Variable) -> bool,
        mut value: impl FnMut(&[Variable], usize) -> Self,
    ) -> Self {
        let term = |((own, variables), coefficient): (&Monomial, &Rational)| {
            let (taken, kept): (Vec<Variable>, Vec<Variable>) = variables.iter().cloned().partition(&chosen);
            Self::term(coefficient.clone(), *own, kept).times(&value(&taken, order - own), order)
        };
        self.0.iter().map(term).sum()
    }
}

impl Sum for Series {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = BTreeMap::<Monomial, Rational>::new();
        for (monomial, coefficient) in parts.flat_map(|part| part.0) {
            *total.entry(monomial).or_default() += coefficient;
        }
        total.retain(|_, coefficient| !coefficient.is_zero());
        Self(total)
    }
}
