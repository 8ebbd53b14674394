//! Other ways to write a formula that holds averages over a design.

use itertools::Itertools;

use crate::expr::{Expr, Name, Node, Rows, Values};

impl Expr {
    /// The averages in partial fractions, where their bodies are rational in a covariate. Related ones then cancel.
    pub fn in_partial_fractions(&self) -> Expr {
        let apart = |rows: &Rows, body: &Expr| {
            let is_below = |factor: &Expr| factor.base_and_exponent().1.as_integer().is_some_and(|power| power < 0);
            let (below, above) = body.split_factors(is_below);
            let (line, stand_in) = (below.base_and_exponent().0, Name::from("@line"));
            let x = *rows.names.iter().filter(|name| line.has(**name)).exactly_one().ok()?;
            let [offset, slope] = &line.coefficients(x, 1)?[..] else { return None };
            slope.as_number()?;
            let powers = above.with(x, &((Expr::sym(stand_in) - offset) / slope)).coefficients(stand_in, 12)?;
            Some((0..).zip(powers).map(|(power, factor)| (line.pow(power) * &below * factor).average(rows)).sum())
        };
        self.rewrite(&mut |part| match part.node() {
            Node::Average(rows, body) => apart(rows, body).or(Some(part.clone())),
            _ => (!part.binds()).then(|| part.clone()),
        })
    }

    /// With the sums of averages among its factors turned to be positive at the point, as a variance is.
    pub fn upright(&self, point: &Values) -> Expr {
        let turned = |factor: &Expr| match factor.base_and_exponent() {
            (base, power)
                if base.terms().len() > 1
                    && power.as_integer().is_some()
                    && base.is_closed_form()
                    && !base.averages().is_empty()
                    && base.value(point) < 0.0 =>
            {
                base.terms().iter().map(|term| -term).sum::<Expr>().pow(&power) * Expr::int(-1).pow(power)
            }
            _ => factor.clone(),
        };
        self.factors().iter().map(turned).product()
    }
}
