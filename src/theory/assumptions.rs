//! Which designs the formulas hold for.

use itertools::Itertools;

use super::Theory;
use crate::expr::{Expr, Name, Node};
use crate::model::{Candidate, Volume};
use crate::numeric::Interval;
use crate::spec::Norm;

impl Theory<'_> {
    /// What a reader must know of the averages in some formulas, if they have any.
    pub fn design_note<'b>(&self, formulas: impl Iterator<Item = &'b Expr>) -> Option<String> {
        let averages = formulas.flat_map(|expr| expr.find(|part| matches!(part.node(), Node::Average(..))));
        let held = averages.flat_map(|average| match average.node() {
            Node::Average(rows, body) => rows.held_by(body),
            _ => Vec::new(),
        });
        let (held, frame) = (held.unique().collect_vec(), &self.model.frame);
        let need = |name: &Name| match frame.domain.range(&Expr::sym(*name)) {
            _ if self.switches().contains(name) => Some(format!("{name} is 0 or 1")),
            Interval::LINE => None,
            Interval::UNIT => Some(format!("0 ≤ {name} ≤ 1")),
            range => Some(format!("{name} {} 0", if range.low == 0.0 { '≥' } else { '≤' })),
        };
        let limits =
            self.model.equation.censors.iter().filter(|censor| censor.limit.has_any(&frame.design.table.names));
        let limits = limits.filter(|censor| self.cut(&self.model.equation, censor).binds.is_one());
        let limits = limits.filter(|censor| self.end_of_support(&self.model.equation, censor, true).is_some());
        let limits = limits.map(|censor| format!("the limit of {} lies inside its support", censor.column));
        let needs = frame.design.table.names.iter().filter_map(need).chain(limits).join(" and ");
        let copy = held.iter().find(|(name, covariate)| name != covariate);
        (!held.is_empty()).then(|| {
            format!(
                "mean(...) is the average over the design's rows{}; the formulas hold for any design{}",
                copy.map_or(String::new(), |(name, own)| format!(", and {name} is {own} in another, independent row")),
                if needs.is_empty() { needs } else { format!(" in which {needs}") }
            )
        })
    }

    /// Whether a candidate's formulas have this design's own values in them, or rest on those.
    pub fn is_tied_to_design(&self, candidate: &Candidate) -> bool {
        let (Some(terms), frame) = (candidate.terms(), &self.model.frame) else { return false };
        let volume = Volume { rows: terms.terms.clone(), norm: terms.norm };
        let is_switched =
            frame.design.table.names.iter().all(|own| !volume.has_any(&[*own]) || self.switches().contains(own));
        match candidate.jacobian().map(|jacobian| (jacobian.volume(), &jacobian.domain)) {
            _ if !frame.is_several() || frame.design.table.names.is_empty() => false,
            Some((None, domain)) => !is_switched && volume.rests_on_levels(&terms.equation, frame, domain),
            _ => {
                terms.norm == Norm::Linf
                    && self
                        .limit_jacobian(candidate)
                        .is_ok_and(|limit| !is_switched && limit.value.averages().is_empty())
            }
        }
    }
}
