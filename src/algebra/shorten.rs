//! Shorter ways to write a normal form, for a formula that is finished.

use itertools::Itertools;

use super::Domain;
use crate::expr::{Expr, Func, Name, Node};

/// Shorter formulas are left as they are, and longer ones would stay too long to read.
const SIZES: std::ops::Range<usize> = 25..8000;
const MAX_TRIES: usize = 4;

impl Domain {
    /// Completes a square where that saves much, as where μ and μ0 occur only in their difference.
    pub fn shorten(&self, expr: &Expr) -> Expr {
        if !expr.is_closed_form() || !SIZES.contains(&expr.size()) {
            return expr.clone();
        }
        let sums = expr.factors().iter().map(|factor| factor.base_and_exponent().0).sorted_by_key(Expr::size);
        let shifts = sums.flat_map(|sum| self.shifts(&sum)).unique().take(MAX_TRIES);
        let shifted = shifts.filter_map(|(part, shift)| {
            // The normal form keeps a mean whole, and groups terms by it.
            let whole = Expr::sym("@shifted").mean();
            Some(self.try_simplify(&expr.replace(&part, &(&whole - &shift)))?.replace(&whole, &(part + shift)))
        });
        let shortest = shifted.min_by_key(Expr::size).filter(|shorter| 4 * shorter.size() < 3 * expr.size());
        with_joined_logs(&shortest.unwrap_or(expr.clone()))
    }

    /// Each part in which the sum is quadratic, with what must be added to it to take the linear term away.
    fn shifts(&self, sum: &Expr) -> Vec<(Expr, Expr)> {
        let is_free = |part: &Expr| !sum.binds() || part.names().iter().all(|name| sum.has(*name));
        let is_atom = |part: &Expr| matches!(part.node(), Node::Call(..) | Node::Sym(_) | Node::Average(..));
        let (parts, name) = (sum.find(|part| is_atom(part) && is_free(part)), Name::from("@part"));
        let shift = |part: Expr| {
            let [_, linear, square] = &sum.replace(&part, &name.into()).coefficients(name, 2)?[..] else { return None };
            let shift =
                (!linear.is_zero() && !square.is_zero()).then(|| self.try_simplify(&(linear / square / 2)))??;
            // A denominator could vanish where the formula is finite.
            shift.breaks(&Vec::from_iter(shift.names())).is_empty().then_some((part, shift))
        };
        parts.into_iter().sorted_by_key(|part| std::cmp::Reverse(part.size())).filter_map(shift).collect()
    }
}

/// log 2 + log 5 − 2·log 3 is log(10/9).
fn with_joined_logs(expr: &Expr) -> Expr {
    let power = |term: &Expr| {
        let (count, logarithm) = term.split_coefficient();
        let power = logarithm.argument_of(Func::Log)?.pow(Expr::num(count));
        power.as_number().is_some().then_some(power)
    };
    expr.rewrite(&mut |part| {
        let powers: Vec<Expr> = part.terms().iter().map(power).collect::<Option<_>>()?;
        (powers.len() > 1).then(|| powers.into_iter().product::<Expr>().log())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::tests::formula;

    #[test]
    fn a_square_is_completed_and_the_value_is_kept() {
        let (domain, short) = (Domain::default(), formula("1 / (s + (a - b + log(log(10/9)))^2)"));
        let (long, values) =
            (domain.simplify(&short), [("a".into(), 0.3), ("b".into(), 2.0), ("s".into(), 0.7)].into());
        assert!(long.size() > 2 * short.size() && domain.shorten(&long).size() <= short.size() + 2);
        approx::assert_relative_eq!(domain.shorten(&long).value(&values), short.value(&values), max_relative = 1e-14);
    }
}
