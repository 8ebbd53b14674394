//! A candidate's order of matching, with its reason.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Expansion, Term, Theory, compare};
use crate::algebra::Domain;
use crate::error::Result;
use crate::expr::Expr;
use crate::format::significant;
use crate::kernel::{Evaluator, Finding, Grounds, Wanted};
use crate::model::{Candidate, Interest, Point};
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

#[derive(Clone)]
pub struct Matching {
    pub order: Order,
    pub reason: String,
}

/// Whether a term is 0 for all θ.
enum Vanishing {
    Yes(Grounds),
    /// A value and its point.
    No(f64, Point),
    Undefined(String),
}

impl Theory<'_> {
    pub fn matching(&self, candidate: &Candidate, interest: &Interest) -> Result<Matching> {
        let expansion = self.expansion(candidate, interest)?;
        Ok(match (self.exactness(candidate), candidate.lacks_values()) {
            (Some((reason, grounds)), _) => {
                Matching { order: Order::Exact, reason: format!("{reason} ({})", self.describe(grounds)) }
            }
            (_, Some(reason)) => Matching { order: Order::Unknown, reason },
            _ => match self.order_of(&expansion, &self.model.domain) {
                Matching { order: Order::Second, reason } if candidate.is_calibrated() => {
                    Matching { order: Order::Second, reason: format!("after calibration, {reason}") }
                }
                matching => matching,
            },
        })
    }

    pub(super) fn order_of(&self, expansion: &Expansion, domain: &Domain) -> Matching {
        let how = |grounds: Grounds| self.describe(grounds.and(expansion.grounds));
        let witness = |name: &str, value: f64, point: Point| {
            format!("{name} = {} at {}", significant(value, 3), self.model.frame.describe(&point))
        };
        let (order, reason) = match self.vanishing(expansion, Term::Delta1, domain) {
            Vanishing::Undefined(obstacle) => (Order::Unknown, obstacle),
            Vanishing::No(value, point) => (Order::None, format!("{} (seen numerically)", witness("Δ1", value, point))),
            Vanishing::Yes(first) => match self.vanishing(expansion, Term::Delta2, domain) {
                Vanishing::No(value, point) => {
                    (Order::First, format!("Δ1 = 0 ({}), but {}", how(first), witness("Δ2", value, point)))
                }
                Vanishing::Undefined(obstacle) => (Order::First, format!("Δ1 = 0 ({}), but {obstacle}", how(first))),
                Vanishing::Yes(second) if how(first) == how(second) => {
                    (Order::Second, format!("Δ1 = Δ2 = 0 ({})", how(first)))
                }
                Vanishing::Yes(second) => {
                    (Order::Second, format!("Δ1 = 0 ({}) and Δ2 = 0 ({})", how(first), how(second)))
                }
            },
        };
        Matching { order, reason }
    }

    fn vanishing(&self, expansion: &Expansion, which: Term, domain: &Domain) -> Vanishing {
        let frame = &self.model.frame;
        let undefined = |obstacle: &str| {
            Vanishing::Undefined(format!("there is no expansion: {}", obstacle.replace(" there", " throughout")))
        };
        let Some(term) = expansion.term(which) else {
            return undefined(expansion.obstacle.as_deref().unwrap_or_default());
        };
        let term = Some(frame.settle(term))
            .filter(|settled| settled != term)
            .map_or_else(|| term.clone(), |term| domain.simplify(&term));
        if let Some(ambiguity) =
            self.points.iter().chain(self.probes.iter().take(7)).find_map(|point| self.ambiguity(point))
        {
            return undefined(&ambiguity);
        }
        let mut obstacles = Vec::new();
        let regular = self.points.iter().chain(&self.probes).find_map(|point| {
            let mut at = Evaluator::new(frame.values_at(point));
            let obstacle = self.obstacle_at(expansion, &mut at);
            obstacle.map(|obstacle| obstacles.push(obstacle)).is_none().then_some((point, at))
        });
        let Some((point, mut at)) = regular else { return undefined(&obstacles[0]) };
        let wanted = Wanted { share: 1e-4, floor: 1e3 * tolerance::ZERO, is_thorough: false };
        if let Some(own) = at.derived(&term, wanted).ok().filter(|own| own.value.abs() > tolerance::ZERO + own.error) {
            return Vanishing::No(own.value, point.clone());
        }
        match compare(&Expr::int(0), &term, &1.into(), &frame.region(), frame, domain) {
            Finding::Holds(grounds) => Vanishing::Yes(grounds),
            Finding::Fails(point) => {
                let mut at = Evaluator::new(point.clone());
                let value = at.derived(&term, wanted).or_else(|_| at.estimate(&term, Wanted::SIGN));
                Vanishing::No(value.map_or(f64::NAN, |own| own.value), self.point_in(&point))
            }
            Finding::Unknown => {
                Vanishing::Undefined("rounding and quadrature leave too few digits to tell the next term from 0".into())
            }
        }
    }
}
