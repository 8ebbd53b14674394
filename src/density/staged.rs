//! Terms of one observation that do not separate, compiled so that what needs only the data or only θ is done once.

use itertools::Itertools;

use super::plan::Plan;
use crate::expr::{Expr, Slots, hoist};
use crate::kernel::Machine;

#[derive(Clone)]
pub struct Staged {
    /// From the columns to the parts that are free of θ.
    pub parts: Machine,
    /// The factors, in θ alone.
    pub factors: Vec<Expr>,
    /// From the parts and then the factors, to the terms.
    pub term: Machine,
    /// Of that, in additions.
    pub cost: usize,
}

impl Staged {
    /// A `fold` has the a, b and c of the one term |a + b·c(θ)|. A `weight` becomes the first part.
    pub fn new(plan: &Plan, terms: &[Expr], fold: Option<&[Expr; 3]>, weight: Option<&Expr>) -> Self {
        let (columns, parameters) = (&plan.columns, &plan.parameters);
        let (mut parts, mut factors) = (Slots::new("part"), Slots::new("factor"));
        weight.into_iter().for_each(|weight| _ = parts.index(weight));
        let body = |term: &Expr| {
            if let Some([constant, slope, factor]) = fold {
                return (parts.stand_in(constant) + parts.stand_in(slope) * factors.stand_in(factor)).abs();
            }
            let in_parts = hoist(term, &|part| !part.has_any(parameters), &mut |part| {
                if part.has_any(columns) { parts.stand_in(part) } else { part.clone() }
            });
            hoist(&in_parts, &|part| !part.has_any(&parts.names()), &mut |part| {
                if part.has_any(parameters) { factors.stand_in(part) } else { part.clone() }
            })
        };
        let bodies = terms.iter().map(body).collect_vec();
        let inputs = [parts.names(), factors.names()].concat();
        let meanings = inputs.iter().zip(parts.exprs.iter().chain(&factors.exprs));
        let hints = meanings.filter_map(|(name, expr)| Some((*name, plan.hint(expr)?.clone()))).collect_vec();
        let term = plan.compile_with(&inputs, &bodies, &hints);
        Self {
            parts: plan.compile(columns, &parts.exprs).machine(),
            factors: factors.exprs,
            cost: term.cost(),
            term: term.machine(),
        }
    }
}
