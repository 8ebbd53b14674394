//! Δ1 and Δ2 of a candidate for an interest, and where they hold.

use itertools::Itertools;

use super::contraction::Calculus;
use super::diagonal::Done;
use super::limit::Limit;
use super::{Order, Theory};
use crate::error::Result;
use crate::expr::Expr;
use crate::kernel::{Doubt, Evaluator, Grounds, Wanted};
use crate::model::{Candidate, Interest, Jacobian};

const INFINITE: &str = "a moment that it needs is infinite there";

/// A coefficient of the expansion, or of the calibration that removes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Delta1,
    Delta2,
    /// Δ2 without the covariance of the score with the random slope of log J_n.
    Delta2Published,
    Delta3a,
    Delta3b,
    Shift,
    Stretch,
}

impl Term {
    pub fn is_of_third_order(self) -> bool {
        matches!(self, Self::Delta3a | Self::Delta3b)
    }

    pub fn is_of_calibration(self) -> bool {
        matches!(self, Self::Shift | Self::Stretch)
    }
}

#[derive(Clone)]
pub struct Expansion {
    pub interest: Interest,
    /// J(θ0, θ), with any repair.
    pub jacobian: Option<Expr>,
    pub terms: Vec<(Term, Expr)>,
    /// Each is positive where the expectations behind the terms are finite.
    pub needs: Vec<Expr>,
    /// Why there are no terms, if so.
    pub obstacle: Option<String>,
    /// What the formulas rest on.
    pub grounds: Grounds,
    pub(super) unrepaired: Option<Limit>,
    /// The repair's k(θ).
    pub(super) bend: Option<Expr>,
}

impl Expansion {
    pub fn term(&self, wanted: Term) -> Option<&Expr> {
        self.terms.iter().find(|(term, _)| *term == wanted).map(|(_, expr)| expr)
    }
}

impl Theory<'_> {
    /// The expansion to second order, after checking that the candidate can have one.
    pub fn expansion(&self, candidate: &Candidate, interest: &Interest) -> Result<Expansion> {
        let key = (candidate.name.clone(), interest.name);
        if let Some(known) = self.kept.expansions.borrow().get(&key) {
            return Ok(known.clone());
        }
        let jacobian = candidate.jacobian().expect("only a Jacobian has an expansion");
        let (expansion, relied) = self.tracked(|| self.before_repair(candidate, jacobian, interest));
        let mut expansion = Expansion { grounds: relied.and(self.grounds_of(jacobian)), ..expansion? };
        if let Some((centre, place)) = &jacobian.repair {
            self.repair(&mut expansion, candidate, centre, place)?;
        }
        if jacobian.is_calibrated {
            self.calibrate(&mut expansion, &jacobian.domain);
        }
        self.kept.expansions.borrow_mut().insert(key, expansion.clone());
        Ok(expansion)
    }

    fn before_repair(&self, candidate: &Candidate, jacobian: &Jacobian, interest: &Interest) -> Result<Expansion> {
        self.check_information(jacobian, &candidate.place)?;
        let exactness = self.exactness(candidate).map(|(_, grounds)| grounds);
        let mut limit = self.limit_jacobian(candidate);
        let points = self.infinite_points(limit.as_ref().ok().map(|limit| limit.value.clone()).as_slice());
        if let Some(point) = points.first().map(|point| self.model.frame.describe(point)) {
            let message = format!("the Jacobian of `{}` has an infinite expectation at {point}", candidate.name);
            if exactness.is_none() {
                return Err(candidate.place.error(message).of_points(points).help("use a transformation whose derivative falls faster in the tails; `simulate` and `fit` work as it is"));
            }
            limit = Err(message);
        }
        let mut needs = Vec::new();
        let terms = match (self.irregularity(), &limit, exactness) {
            (Some(reason), ..) => Err(reason),
            (_, Ok(limit), _) if self.has_kink_throughout(limit, jacobian) => {
                Err("the Jacobian has a kink wherever θ is the true value".into())
            }
            (_, Ok(limit), _) => Ok(self.terms(&limit.value, jacobian, interest, exactness, &mut needs)),
            (_, Err(_), Some(grounds)) => {
                self.rely_on(grounds);
                Ok(vec![(Term::Delta1, 0.into()), (Term::Delta2, 0.into())])
            }
            (_, Err(reason), None) => Err(reason.clone()),
        };
        Ok(Expansion {
            interest: interest.clone(),
            jacobian: limit.as_ref().ok().map(|limit| self.finished(&limit.value, &jacobian.domain)),
            obstacle: terms.as_ref().err().cloned(),
            terms: terms.unwrap_or_default(),
            needs,
            grounds: Grounds::Proved,
            unrepaired: limit.ok(),
            bend: None,
        })
    }

    fn has_kink_throughout(&self, limit: &Limit, jacobian: &Jacobian) -> bool {
        let at_truth = |kink: &Expr| kink.with_all(&self.model.frame.truths());
        limit.kinks.iter().any(|kink| kink.is_closed_form() && jacobian.domain.simplify(&at_truth(kink)).is_zero())
    }

    fn terms(
        &self,
        limit: &Expr,
        jacobian: &Jacobian,
        interest: &Interest,
        exactness: Option<Grounds>,
        needs: &mut Vec<Expr>,
    ) -> Vec<(Term, Expr)> {
        let (frame, geometry) = (&self.model.frame, self.geometry(interest));
        let truths = frame.parameters.iter().map(|own| own.truth).collect_vec();
        let log_limit = limit.log_abs();
        let may_close = || self.information().concat().iter().all(Expr::is_closed_form);
        let done = if self.is_shown && !limit.is_closed_form() && may_close() {
            let plain = Calculus { parameters: &self.parameters, derivatives: &self.derivatives, tidy: &Expr::clone };
            self.integrals_done(&plain.terms(&geometry, &log_limit, &truths), &jacobian.domain)
        } else {
            Done::default()
        };
        *needs = done.needs(&jacobian.domain);
        let mut terms = self.contracting(&jacobian.domain, |own| {
            let tidy = |expr: &Expr| (own.tidy)(&done.put_into(expr));
            let [first, published, second] = Calculus { tidy: &tidy, ..*own }.terms(&geometry, &log_limit, &truths);
            let published = (!frame.is_several()).then_some((Term::Delta2Published, published));
            let terms = [(Term::Delta1, first), (Term::Delta2, second)].into_iter().chain(published);
            terms.map(|(term, expr)| (term, self.finished(&tidy(&expr), &jacobian.domain))).collect_vec()
        });
        // Exactness at the constants' values says nothing of a formula that holds for others too.
        let fixed = frame.exact.iter().map(|(name, _)| *name).collect_vec();
        if let Some(grounds) = exactness.filter(|_| terms.iter().all(|(_, term)| !term.has_any(&fixed))) {
            for (_, term) in terms.iter_mut().take(2).filter(|(_, term)| !term.is_closed_form()) {
                self.rely_on(grounds);
                *term = 0.into();
            }
        }
        terms
    }

    /// With 0 for each term with integrals that the order of matching shows to be 0, unless that rests on the
    /// constants' values or on the design.
    pub fn with_null_terms(&self, mut expansion: Expansion, order: Order) -> Expansion {
        let fixed = self.model.frame.constant_names();
        for (term, expr) in &mut expansion.terms {
            let is_null =
                matches!((order, term), (Order::First | Order::Second, Term::Delta1) | (Order::Second, Term::Delta2));
            if is_null && !expr.is_closed_form() && !expr.has_any(&fixed) && self.model.equation.design.is_empty() {
                *expr = 0.into();
            }
        }
        expansion
    }

    /// The obstacles at a point that the values of the terms would not show.
    pub fn obstacle_beside_values(&self, expansion: &Expansion, at: &mut Evaluator) -> Option<String> {
        self.hidden_obstacle_at(expansion, at, |at| self.fault_of(&expansion.interest, at))
    }

    fn hidden_obstacle_at(
        &self,
        expansion: &Expansion,
        at: &mut Evaluator,
        fault: impl FnOnce(&mut Evaluator) -> Option<String>,
    ) -> Option<String> {
        let mut kinks = expansion.unrepaired.iter().flat_map(|limit| &limit.kinks);
        (expansion.obstacle.clone())
            .or_else(|| self.ambiguity(&self.point_in(at.values())))
            .or_else(|| fault(at))
            .or_else(|| expansion.needs.iter().any(|need| at.value(need) <= 0.0).then(|| INFINITE.into()))
            .or_else(|| kinks.any(|kink| at.may_vanish(kink)).then(|| "the Jacobian has a kink there".into()))
    }

    /// Why the expansion does not hold at one point, if so. `at` has both θ and θ0 there.
    pub fn obstacle_at(&self, expansion: &Expansion, at: &mut Evaluator) -> Option<String> {
        let fault = self.hidden_obstacle_at(expansion, at, |at| self.fault_at(&expansion.interest, at));
        if fault.is_some() || expansion.unrepaired.is_none() {
            return fault;
        }
        let roughly = Wanted { floor: 1.0, ..Wanted::SIGN };
        expansion.terms.iter().filter(|(term, _)| !term.is_of_third_order()).find_map(|(_, term)| {
            at.integrate_ahead(term);
            match at.estimate(term, roughly).err()? {
                Doubt::Undefined => Some("the Jacobian is 0 or not smooth there".into()),
                Doubt::Diverges => Some(INFINITE.into()),
                _ => None,
            }
        })
    }
}
