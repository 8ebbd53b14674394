//! Closed forms for the derivatives of J at θ0 = θ, which often exist where J(θ0, θ) itself has none.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::cases::is_positive;
use super::{Expansion, Theory, are_apart};
use crate::algebra::{Closed, Domain};
use crate::expr::{Expr, Node};
use crate::kernel::Evaluator;

/// Closed forms, by their integrals.
#[derive(Default)]
pub struct Done(FxHashMap<Expr, Closed>);

impl Done {
    pub fn put_into(&self, expr: &Expr) -> Expr {
        if self.0.is_empty() {
            return expr.clone();
        }
        expr.rewrite(&mut |part| match self.0.get(part) {
            Some(closed) => Some(closed.value.clone()),
            None => is_left_whole(part).then(|| part.clone()),
        })
    }

    /// What must be positive for all of them to converge.
    pub fn needs(&self, domain: &Domain) -> Vec<Expr> {
        let needs = self.0.values().flat_map(|closed| closed.needs.iter().cloned());
        domain.strictest(needs.sorted_by_cached_key(Expr::to_string))
    }
}

fn is_left_whole(part: &Expr) -> bool {
    part.is_closed_form() || matches!(part.node(), Node::Bind(..) | Node::Average(..))
}

impl Theory<'_> {
    /// All of the formulas' outermost integrals or none, since a mixture is longer still.
    /// With one parameter, a single integral in place of a double one counts as done.
    pub(super) fn integrals_done(&self, formulas: &[Expr], domain: &Domain) -> Done {
        let mut open = Vec::new();
        for formula in formulas {
            formula.rewrite(&mut |part| {
                open.extend((is_left_whole(part) && !part.is_closed_form()).then(|| part.clone()));
                is_left_whole(part).then(|| part.clone())
            });
        }
        let is_enough = |closed: &Closed| closed.value.is_closed_form() || !self.model.frame.is_several();
        let done = open.into_iter().unique().sorted_by_key(Expr::size).map(|own| {
            let closed = self.remembered(&self.kept.closed, own.clone(), || self.closed_form(&own, domain));
            Some((own, closed.filter(is_enough)?))
        });
        Done(done.collect::<Option<_>>().unwrap_or_default())
    }

    /// It is held to quadrature at a point where it converges.
    fn closed_form(&self, integral: &Expr, domain: &Domain) -> Option<Closed> {
        let (frame, closed) = (&self.model.frame, domain.close(integral)?);
        let known = [&self.parameters[..], &frame.constant_names()].concat();
        closed.needs.iter().flat_map(Expr::names).all(|name| known.contains(&name)).then_some(())?;
        let points = self.points.iter().chain(&self.probes);
        let mut points = points.map(|point| self.example().into_iter().chain(frame.values_at(point)).collect());
        let values = points.find(|values| closed.needs.iter().all(|need| need.value(values) > 0.0))?;
        let mut at = Evaluator::new(values);
        (at.value(&closed.value).is_finite() && !are_apart(&mut at, integral, &closed.value)).then_some(closed)
    }
}

impl Expansion {
    /// A formula that follows from the terms, made to have no finite value where they do not hold.
    pub(super) fn guarded(&self, expr: &Expr) -> Expr {
        expr / self.needs.iter().map(is_positive).product::<Expr>()
    }
}
