//! Terms of one observation that do not separate, compiled so that what needs only the data or only θ is done once.

use itertools::Itertools;

use super::plan::Plan;
use crate::expr::{Expr, Func, Name, Slots, hoist};
use crate::kernel::{Machine, Program};
use crate::numeric::Row;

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

impl Plan {
    /// A term with an exponential, as a factor in θ alone and a term that holds fewer of the parameters.
    /// The factor is the exponential at a row where that is large, so that neither overflows.
    pub(super) fn with_fewer_parameters(&self, term: &Expr) -> Option<(Expr, Expr)> {
        let (exponential, rest) = term.split_factors(|factor| factor.argument_of(Func::Exp).is_some());
        let exponent = exponential.argument_of(Func::Exp).filter(|_| self.separates && self.parameters.len() > 1)?;
        let (varying, fixed): (Vec<_>, Vec<_>) =
            exponent.expand_in(&self.columns, 60)?.into_iter().partition(|(part, _)| !part.is_one());
        let (rest, outside) = rest.split_factors(|factor| factor.has_any(&self.columns));
        let is_held = |name: &Name| rest.has(*name) || varying.iter().any(|(a, c)| a.has(*name) || c.has(*name));
        let is_plain = varying.iter().all(|(part, _)| !part.has_any(&self.parameters));
        (is_plain && self.parameters.iter().any(|name| exponent.has(*name) && !is_held(name))).then_some(())?;

        let outputs = varying.iter().map(|(part, _)| part.clone()).chain([exponent.with_all(&self.anchors)]);
        let mut machine = Program::of_names(&self.columns, &outputs.collect_vec(), &self.known).machine();
        let columns = self.typical.iter().map(|column| Row::padded(column)).collect_vec();
        let values = (columns.len() == self.columns.len()).then(|| machine.call(&columns))?;
        let heights =
            values.output(varying.len()).iter().map(|height| if height.is_finite() { *height } else { f64::MIN });
        let row = heights.position_max_by(f64::total_cmp)?;
        let centres = values.outputs().map(|parts| Some(parts[row]).filter(|own| own.is_finite()).map(Expr::decimal));
        let centres: Vec<Expr> = centres.collect::<Option<_>>()?;
        let (there, beyond): (Vec<Expr>, Vec<Expr>) =
            varying.iter().zip(centres).map(|((a, c), centre)| (&centre * c, (a - centre) * c)).unzip();
        let there = there.into_iter().chain(fixed.into_iter().map(|(_, c)| c));
        Some((outside * there.sum::<Expr>().exp(), rest * beyond.into_iter().sum::<Expr>().exp()))
    }

    /// What is left of a term to be summed over the rows anew at each θ.
    pub(super) fn summed(&self, term: &Expr) -> Vec<Expr> {
        let inner = |term: &Expr| self.with_fewer_parameters(term).map_or(term.clone(), |(_, inner)| inner);
        self.take_apart(term).1.terms().iter().map(inner).collect()
    }
}
