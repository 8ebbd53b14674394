//! A candidate's order of matching, with its reason.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Expansion, Term, Theory};
use crate::algebra::Domain;
use crate::error::Result;
use crate::format::significant;
use crate::kernel::Evaluator;
use crate::model::Candidate;
use crate::numeric::tolerance;

/// How closely coverage matches its level, for all θ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// Coverage equals the level for every n.
    Exact,
    /// Δ1 = Δ2 = 0.
    Second,
    /// Δ1 = 0.
    First,
    /// Δ1 is not 0.
    None,
    /// The expansion does not apply.
    Unknown,
}

pub struct Matching {
    pub order: Order,
    pub reason: String,
}

/// Whether a term is 0 for all θ.
enum Vanishing {
    Proved,
    Seen,
    /// A value and its point.
    No(f64, f64),
    Undefined(String),
}

impl Theory<'_> {
    pub fn matching(&self, candidate: &Candidate) -> Result<Matching> {
        let expansion = self.expansion(candidate)?;
        Ok(match (self.exactness(candidate), candidate.lacks_values()) {
            (Some(reason), _) => Matching { order: Order::Exact, reason },
            (_, Some(reason)) => Matching { order: Order::Unknown, reason },
            _ => self.order_of(&expansion, &self.model.domain),
        })
    }

    pub(super) fn order_of(&self, expansion: &Expansion, domain: &Domain) -> Matching {
        let theta = self.model.theta();
        let how =
            |vanishing: &Vanishing| if matches!(vanishing, Vanishing::Proved) { "proved" } else { "seen numerically" };
        let witness =
            |name: &str, value: f64, point: f64| format!("{name} = {} at {theta} = {point}", significant(value, 3));
        let (order, reason) = match self.vanishing(expansion, Term::Delta1, domain) {
            Vanishing::Undefined(obstacle) => (Order::Unknown, format!("there is no expansion: {obstacle}")),
            Vanishing::No(value, point) => (Order::None, format!("{} (seen numerically)", witness("Δ1", value, point))),
            first => match self.vanishing(expansion, Term::Delta2, domain) {
                Vanishing::No(value, point) => {
                    (Order::First, format!("Δ1 = 0 ({}), but {}", how(&first), witness("Δ2", value, point)))
                }
                second if how(&first) == how(&second) => (Order::Second, format!("Δ1 = Δ2 = 0 ({})", how(&first))),
                second => (Order::Second, format!("Δ1 = 0 ({}) and Δ2 = 0 ({})", how(&first), how(&second))),
            },
        };
        Matching { order, reason }
    }

    fn vanishing(&self, expansion: &Expansion, term: Term, domain: &Domain) -> Vanishing {
        let frame = &self.model.frame;
        let settled = expansion.term(term).map(|term| {
            if term.has_any(&frame.exact.iter().map(|(name, _)| *name).collect::<Vec<_>>()) {
                domain.simplify(&frame.settle(term))
            } else {
                term.clone()
            }
        });
        let mut verdict = Vanishing::Undefined(expansion.obstacle.clone().unwrap_or_default());
        let Some(term) = settled else { return verdict };
        let points = self.model.points();
        let probes = frame
            .range()
            .probes()
            .filter_map(|probe| significant(probe, 4).parse().ok())
            .filter(|probe| frame.range().contains(*probe));
        for (index, point) in points.iter().copied().chain(probes).enumerate() {
            let mut at = Evaluator::new(frame.values_at(point));
            // Rounding grows toward the ends of the range.
            let zero = if index < points.len() + 9 { tolerance::ZERO } else { 1e3 * tolerance::ZERO };
            match (self.obstacle_at(expansion, &mut at), &verdict) {
                (Some(obstacle), Vanishing::Undefined(_)) => {
                    verdict = Vanishing::Undefined(obstacle.replace(" there", " throughout"))
                }
                (Some(_), _) => {}
                _ if term.is_zero() => return Vanishing::Proved,
                _ if at.value(&term).abs() > zero => return Vanishing::No(at.value(&term), point),
                _ => verdict = Vanishing::Seen,
            }
        }
        verdict
    }
}
