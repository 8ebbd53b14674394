//! Fractions back to expressions, about as a person would write them.

use itertools::Itertools;
use num_traits::{One, Signed};

use super::fraction::{Fraction, Outcome, Ring};
use super::polynomial;
use crate::expr::{Expr, Func, Node, Rational};

impl Ring<'_> {
    pub fn present(&mut self, fraction: &Fraction) -> Outcome<Expr> {
        let Fraction { number, mut powers } = self.factored(fraction)?;
        let mut factors = vec![Expr::num(number)];

        // p·sign(p) is |p|.
        for base in powers.keys().copied().collect_vec() {
            let inner = self.bases[base].expr.argument_of(Func::Sign).and_then(|inner| self.index.get(inner)).copied();
            if let Some((inner, power)) = inner.and_then(|inner| powers.get_mut(&inner).map(|power| (inner, power))) {
                let step = power.signum();
                *power -= &step;
                powers.remove(&base);
                factors.push(self.present_base(inner)?.abs().pow(Expr::num(step)));
            }
        }

        // (1 − ρ)(1 + ρ) is 1 − ρ².
        let mut parts = powers.into_iter().collect_vec();
        while let Some((a, b, product)) = self.conjugates(&parts) {
            let base = self.base(self.written_out(&product), Some(product));
            parts[a].0 = base;
            parts.remove(b);
        }
        for (base, power) in parts {
            factors.push(self.present_base(base)?.pow(Expr::num(power)));
        }
        let product: Expr = factors.into_iter().product();
        let product = product.factors().iter().map(|factor| self.shorter_exponent(factor)).product();
        Ok(with_tanh(&joined_roots(&product)))
    }

    fn conjugates(&self, parts: &[(usize, Rational)]) -> Option<(usize, usize, polynomial::Poly)> {
        let small =
            |at: usize| self.bases[parts[at].0].poly.as_ref().filter(|poly| (2..=3).contains(&poly.terms.len()));
        (0..parts.len()).flat_map(|b| (0..b).map(move |a| (a, b))).find_map(|(a, b)| {
            let product = small(a).filter(|_| parts[a].1 == parts[b].1)? * small(b)?;
            let free =
                polynomial::variables(&product).iter().all(|v| self.bases[self.generators[*v].base].poly.is_none());
            (product.terms.len() == 2 && free && self.written_out(&product).terms().len() == 2)
                .then_some((a, b, product))
        })
    }

    /// A polynomial, grouped by its functions where that is shorter or restores an `abs`.
    fn present_base(&mut self, base: usize) -> Outcome<Expr> {
        let flat = self.bases[base].expr.clone();
        let Some(poly) = self.bases[base].poly.clone() else { return Ok(flat) };
        let is_function = |v: usize| {
            self.generators
                .get(v)
                .map(|g| &self.bases[g.base].expr)
                .is_some_and(|atom| atom.as_name().is_none() && !matches!(atom.node(), Node::Pow(_)))
        };
        let groups = polynomial::collect(&poly, is_function);
        if groups.len() < 2 {
            return Ok(flat);
        }
        let mut terms = Vec::new();
        for (monomial, coefficient) in groups {
            let coefficient = self.divided(coefficient, &[])?;
            let term = self.times(coefficient, &self.monomial(&monomial))?;
            terms.push(self.present(&term)?);
        }
        let grouped: Expr = terms.into_iter().sum();
        Ok(if grouped.size() <= flat.size() || !flat.arguments_of(&[Func::Sign]).is_empty() { grouped } else { flat })
    }

    fn shorter_exponent(&mut self, factor: &Expr) -> Expr {
        let tidy = factor
            .argument_of(Func::Exp)
            .filter(|sum| sum.terms().len() > 1)
            .and_then(|sum| self.domain.try_simplify(sum));
        tidy.map(|tidy| tidy.exp()).filter(|tidy| tidy.size() < factor.size()).unwrap_or_else(|| factor.clone())
    }
}

/// sinh/cosh is tanh, which does not overflow.
fn with_tanh(product: &Expr) -> Expr {
    let power_of = |base: &Expr| {
        product
            .factors()
            .iter()
            .map(Expr::base_and_exponent)
            .find(|(own, _)| own == base)
            .and_then(|(_, power)| power.as_integer())
    };
    product.arguments_of(&[Func::Sinh]).iter().fold(product.clone(), |product, x| {
        match [Func::Sinh, Func::Cosh].map(|func| power_of(&x.call(func))) {
            [Some(above), Some(below)] if above * below < 0 => {
                product * (x.call(Func::Tanh) * x.call(Func::Cosh) / x.call(Func::Sinh)).pow(above)
            }
            _ => product,
        }
    })
}

/// √2·√3 is √6.
fn joined_roots(product: &Expr) -> Expr {
    let radicand = |factor: &Expr| match factor.node() {
        Node::Pow([base, power]) if *power == Expr::ratio(1, 2) => base.as_number().cloned(),
        _ => None,
    };
    let (roots, rest) = product.split_factors(|factor| radicand(factor).is_some());
    rest * Expr::num(roots.factors().iter().filter_map(radicand).fold(Rational::one(), |a, b| a * b)).sqrt()
}
