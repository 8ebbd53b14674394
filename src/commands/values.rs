//! The values of derived formulas at a point: each to its stated accuracy, or null with the reason.

use itertools::Itertools;

use super::describe::Derived;
use crate::expr::Expr;
use crate::format::significant;
use crate::kernel::{Doubt, Estimate, Evaluator, Wanted};
use crate::numeric::tolerance;
use crate::report::{Record, Report, Status, owner};
use crate::theory::{Term, Theory};

pub(super) type Value = Result<Estimate, Doubt>;

/// The error counts against the value's size, or the `floor` if that is larger.
pub(super) fn value_of(formula: &Expr, floor: f64, at: &mut Evaluator) -> Value {
    at.integrate_ahead(formula);
    match formula.is_costly() {
        false => {
            at.estimate(formula, Wanted { share: tolerance::CLOSED_FORM, floor: 1e-20 * floor, is_thorough: true })
        }
        true => at.derived(formula, Wanted { share: tolerance::BY_QUADRATURE, floor, is_thorough: true }),
    }
}

impl Report {
    /// Adds the row with its value, and with its error if that comes from quadrature or from a long design.
    pub(super) fn add_value(&mut self, row: Record, formula: &Expr, value: Value) {
        let row = match value {
            Ok(Estimate { value, error }) => {
                Record { value: Some(value + 0.0), error: formula.is_costly().then_some(error), ..row }
            }
            Err(doubt) => {
                let owner = owner(row.candidate.as_deref());
                let place =
                    row.point.iter().map(|(name, value)| format!("{name} = {}", significant(*value, 15))).join(", ");
                self.note(format!("{} of {owner} has no value at {place}: {doubt}", row.quantity.label()));
                if doubt == Doubt::Inaccurate && !formula.averages().is_empty() {
                    self.note("a covariate that lies far from 0 for its spread costs digits; subtract its mean".into());
                }
                if matches!(doubt, Doubt::Inaccurate | Doubt::TooLarge) {
                    self.status = self.status.max(Status::Inconclusive);
                }
                Record { reason: Some(doubt.to_string()), ..row }
            }
        };
        self.results.push(row);
    }
}

/// The terms that exist at a point. A note says why any does not.
pub(super) fn values_at(
    theory: &Theory,
    Derived { candidate, expansion, .. }: &Derived,
    point: &[f64],
    at: &mut Evaluator,
    report: &mut Report,
) -> Vec<(Term, Value)> {
    let (name, place) = (&candidate.name, theory.model.frame.describe(point));
    if let Some(obstacle) = theory.obstacle_at(expansion, at) {
        if theory.irregularity().is_none() {
            report.note(if expansion.obstacle.is_some() {
                format!("`{name}` has no expansion: {obstacle}")
            } else {
                format!("`{name}` has no expansion at {place}: {obstacle}")
            });
        }
        return Vec::new();
    }
    let mut values: Vec<_> = expansion.terms.iter().map(|(term, expr)| (*term, value_of(expr, 1.0, at))).collect();
    if values
        .iter()
        .any(|(term, value)| term.is_of_third_order() && matches!(value, Err(Doubt::Diverges | Doubt::Undefined)))
    {
        report.note(format!(
            "`{name}` has no third-order term at {place}: a moment that it needs is infinite, or a kink is too sharp"
        ));
        values.retain(|(term, _)| !term.is_of_third_order());
    }
    values
}
