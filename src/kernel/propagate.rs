//! The error of a formula in which the same integrals occur again and again.
//!
//! Interval arithmetic counts each occurrence apart, and loses digits at every step through an inverse matrix.
//! Here each integral's error is weighed once, by the derivative of the whole formula in it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Estimate, Evaluator, Wanted};
use crate::expr::{Expr, Name, Node};

/// The derivative stands for the change only if no argument of a power or a function is less certain than this.
const LINEAR: f64 = 0.05;
/// Of one operation, as a share of the size of its operands.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

impl Evaluator {
    /// The value, where its error to first order is as small as is wanted.
    pub fn propagated(&mut self, expr: &Expr, wanted: Wanted) -> Option<Estimate> {
        let mut parts = Vec::new();
        inner_parts_first(expr, &mut FxHashSet::default(), &mut parts);
        let (mut weights, mut error) = (FxHashMap::from_iter([(expr, 1.0)]), 0.0);
        for part in parts.into_iter().rev() {
            let (weight, value): (f64, _) = (weights[part], self.value(part));
            if is_leaf(part) {
                let enclosure = self.enclosure(part);
                error += weight.abs() * ((enclosure.high - value).abs() + (value - enclosure.low).abs());
                continue;
            }
            for (child, slope) in part.node().children().iter().zip(self.slopes(part)?) {
                *weights.entry(child).or_default() += weight * slope;
                error += ROUNDING * (weight * slope * self.value(child)).abs();
            }
            error += ROUNDING * (weight * value).abs();
        }
        let value = self.value(expr);
        let estimate =
            if value.abs() > error { Estimate { value, error } } else { Estimate { value: 0.0, error: 2.0 * error } };
        Some(estimate).filter(|own| value.is_finite() && own.error <= wanted.share * own.value.abs().max(wanted.floor))
    }

    /// The derivative of a part in each of its operands.
    fn slopes(&mut self, part: &Expr) -> Option<Vec<f64>> {
        let operands = part.node().children();
        let values: Vec<f64> = operands.iter().map(|operand| self.value(operand)).collect();
        let others = |at: usize| values[..at].iter().chain(&values[at + 1..]).product();
        let mut is_certain = || self.enclosure(&operands[0]).width() <= LINEAR * values[0].abs();
        match part.node() {
            Node::Add(_) => Some(vec![1.0; values.len()]),
            Node::Mul(_) => Some((0..values.len()).map(others).collect()),
            Node::Pow([_, power]) if power.as_integer().is_some_and(|power| power > 0) || is_certain() => {
                let in_power =
                    if power.as_number().is_some() { 0.0 } else { values[0].powf(values[1]) * values[0].ln() };
                Some(vec![values[1] * values[0].powf(values[1] - 1.0), in_power])
            }
            Node::Call(func, _) if is_certain() => {
                let x = Name::from("@argument");
                Some(vec![Expr::sym(x).call(*func).diff(x).value(&[(x, values[0])].into())])
            }
            _ => None,
        }
    }
}

fn is_leaf(part: &Expr) -> bool {
    part.is_closed_form() || matches!(part.node(), Node::Bind(..))
}

fn inner_parts_first<'a>(part: &'a Expr, seen: &mut FxHashSet<&'a Expr>, parts: &mut Vec<&'a Expr>) {
    if seen.insert(part) {
        part.node()
            .children()
            .iter()
            .filter(|_| !is_leaf(part))
            .for_each(|child| inner_parts_first(child, seen, parts));
        parts.push(part);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::tests::formula;

    #[test]
    fn an_integral_that_cancels_against_itself_costs_no_digits() {
        // This is 1 + a², with a = √π.
        let text = "(A + 1000)^2 - 2000 * A - 999999".replace('A', "integral(exp(-x^2), x, -inf, inf)");
        let (expr, mut at) = (formula(&text), Evaluator::default());
        let estimate = at.propagated(&expr, Wanted::CLOSELY).unwrap();
        assert!((estimate.value - 1.0 - std::f64::consts::PI).abs() <= estimate.error);
        assert!(at.propagated(&(&expr - Expr::pi() - 1).recip(), Wanted::SIGN).is_none());
    }
}
