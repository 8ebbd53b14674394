//! Δ1 and Δ2 from the limit Jacobian, and the repair that removes Δ2.

use super::{Order, Theory, compare};
use crate::error::{Place, Result};
use crate::expr::{Expr, Func, Name};
use crate::format::significant;
use crate::kernel::{Doubt, Evaluator, Finding, Grounds, Wanted};
use crate::model::{Candidate, Centre, Form, Jacobian, Target, mle_name};

/// A coefficient of the expansion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    Delta1,
    Delta2,
    /// Δ2 without the covariance of the score with the random slope of log J_n.
    Delta2Published,
    Delta3a,
    Delta3b,
}

#[derive(Clone, Default)]
pub struct Expansion {
    /// J(θ0, θ), with any repair.
    pub jacobian: Option<Expr>,
    pub terms: Vec<(Term, Expr)>,
    /// Why there are no terms, if so.
    pub obstacle: Option<String>,
    /// What the formulas rest on.
    pub grounds: Grounds,
    /// What the third order starts from: J_n as a regular form, and J(θ0, θ), both before any repair.
    pub(super) unrepaired: Option<(Expr, Expr)>,
    /// The repair's k(θ).
    pub(super) bend: Option<Expr>,
}

impl Expansion {
    pub fn term(&self, wanted: Term) -> Option<&Expr> {
        self.terms.iter().find(|(term, _)| *term == wanted).map(|(_, expr)| expr)
    }
}

/// Δ1, the published Δ2 and Δ2, from I, m3, and ∂ log J, ∂² log J and ∂0 ∂ log J at θ0 = θ.
pub(super) fn coefficients(
    information: &Expr,
    m3: &Expr,
    [slope, curvature, mixed]: &[Expr; 3],
    diff: impl Fn(&Expr) -> Expr,
) -> [Expr; 3] {
    let (skew, variance) = (m3 / information.pow(2), information.recip());
    let growth = diff(&variance);
    let published = (slope * &skew + diff(&skew)) / 6
        - ((curvature + slope.pow(2)) * &variance + slope * &growth * 2 + diff(&growth)) / 2;
    [(slope + growth * information / 2) / information.sqrt(), published.clone(), published - mixed * variance]
}

impl Theory<'_> {
    /// The expansion to second order, after checking that the candidate can have one.
    pub fn expansion(&self, candidate: &Candidate) -> Result<Expansion> {
        if let Some(known) = self.expansions.borrow().get(&candidate.name) {
            return Ok(known.clone());
        }
        let jacobian = candidate.jacobian().expect("only a Jacobian has an expansion");
        let (expansion, relied) = self.tracked(|| self.before_repair(candidate, jacobian));
        let mut expansion = Expansion { grounds: relied.and(self.grounds_of(jacobian)), ..expansion? };
        if let Some((centre, place)) = &jacobian.repair {
            self.repair(&mut expansion, candidate, centre, place)?;
        }
        self.expansions.borrow_mut().insert(candidate.name.clone(), expansion.clone());
        Ok(expansion)
    }

    fn before_repair(&self, candidate: &Candidate, jacobian: &Jacobian) -> Result<Expansion> {
        let (frame, theta) = (&self.model.frame, self.model.theta());
        self.check_information(jacobian, &candidate.place)?;
        let exactness = self.exactness(candidate).map(|(_, grounds)| grounds);
        let is_exact = exactness.is_some();
        let mut unrepaired = self.limit_jacobian(jacobian);
        if let Some(point) = unrepaired.as_ref().and_then(|(_, limit)| self.infinite_at(limit)) {
            if !is_exact {
                let message =
                    format!("the Jacobian of `{}` has an infinite expectation at {theta} = {point}", candidate.name);
                return Err(candidate.place.error(message).help("use a transformation whose derivative falls faster in the tails; `simulate` and `fit` work as it is"));
            }
            unrepaired = None;
        }
        let mut expansion = Expansion {
            jacobian: unrepaired.as_ref().map(|(_, limit)| limit.clone()),
            obstacle: self.irregularity(),
            unrepaired,
            ..Expansion::default()
        };
        let zeros = [(Term::Delta1, 0.into()), (Term::Delta2, 0.into())];
        match &expansion.jacobian {
            _ if expansion.obstacle.is_some() => {}
            None if let Some(grounds) = exactness => {
                self.rely_on(grounds);
                expansion.terms = zeros.into();
            }
            None => expansion.obstacle = Some("the Jacobian has no limit that could be found".into()),
            Some(limit) => {
                let tidy = |expr: &Expr| self.tidy(expr, &jacobian.domain);
                let slope = limit.log_diff(theta);
                let on_diagonal = [slope.clone(), slope.diff(theta), slope.diff(frame.truth())]
                    .map(|part| tidy(&part.with(frame.truth(), &theta.into())));
                let [first, published, second] =
                    coefficients(&self.information(), &self.m3(), &on_diagonal, |expr| tidy(&expr.diff(theta)))
                        .map(|term| tidy(&term));
                expansion.terms =
                    vec![(Term::Delta1, first), (Term::Delta2, second), (Term::Delta2Published, published)];
                // Exactness at the constants' values says nothing of a formula that holds for others too.
                if is_exact
                    && !expansion
                        .terms
                        .iter()
                        .any(|(_, term)| term.has_any(&frame.exact.iter().map(|(name, _)| *name).collect::<Vec<_>>()))
                {
                    expansion.terms.iter_mut().zip(zeros).filter(|((_, term), _)| !term.is_closed_form()).for_each(
                        |(term, zero)| {
                            self.rely_on(exactness.unwrap_or_default());
                            *term = zero;
                        },
                    );
                }
            }
        }
        Ok(expansion)
    }

    /// The first study point at which an integral in the expression diverges.
    fn infinite_at(&self, expr: &Expr) -> Option<f64> {
        let diverges =
            |theta: &f64| Evaluator::new(self.model.frame.values_at(&[*theta])).trouble(expr) == Some(Doubt::Diverges);
        self.model.thetas().into_iter().find(diverges)
    }

    fn check_information(&self, jacobian: &Jacobian, place: &Place) -> Result<()> {
        let theta = self.model.theta();
        if self.model.equation.support_moves {
            let error = || {
                place
                    .error(format!("there is no Jeffreys' prior, since the support moves with {theta}"))
                    .help("write a prior out")
            };
            return if matches!(jacobian.form, Form::Jeffreys) { Err(error()) } else { Ok(()) };
        }
        match self.infinite_at(&self.information()) {
            Some(point) if matches!(jacobian.form, Form::Jeffreys) || self.exact_forms().is_empty() => {
                let error = self
                    .model
                    .equation
                    .place
                    .error(format!("the Fisher information is an infinite expectation at {theta} = {point}"));
                Err(error.help("the expansion needs it finite; `simulate` and `fit` work without it"))
            }
            _ => Ok(()),
        }
    }

    fn repair(&self, expansion: &mut Expansion, candidate: &Candidate, centre: &Centre, place: &Place) -> Result<()> {
        let (frame, theta, domain) = (&self.model.frame, self.model.theta(), &self.model.domain);
        let mut is_needless = false;
        if candidate.unknowns.is_empty() {
            let matching = self.order_of(expansion, domain);
            is_needless = matching.order == Order::Second
                && expansion.term(Term::Delta2).is_some_and(|term| !term.is_closed_form());
            if matches!(matching.order, Order::None | Order::Unknown) {
                let error = place
                    .error(format!("a repair needs a candidate that matches to first order, but {}", matching.reason));
                return Err(error.help("start from Jeffreys' prior, or from a member that `solve` finds"));
            }
        }
        if let Centre::Estimate(estimate) = centre {
            let limit = self.statistic_limit(estimate).map(|limit| frame.settle(&limit));
            let misses = |limit: &Expr| compare(&theta.into(), limit, &0.into(), &frame.region(), frame, domain);
            let missed = match limit.as_ref().map_or(Finding::Unknown, misses) {
                Finding::Holds(grounds) => {
                    expansion.grounds = expansion.grounds.and(grounds);
                    None
                }
                other => Some(other.failure().map_or(self.model.thetas()[0], |point| point[&theta])),
            };
            if let Some(point) = missed {
                let tends =
                    limit.map_or("has no finite limit".into(), |limit| format!("tends to {}", domain.simplify(&limit)));
                let error = place.error(format!(
                    "this estimate {tends}, which is not {theta} at {theta} = {}",
                    significant(point, 3)
                ));
                return Err(error.help("use a consistent estimate, or \"mle\""));
            }
        }
        let (Some(second), Some(limit)) = (expansion.term(Term::Delta2).cloned(), &expansion.jacobian) else {
            return Ok(());
        };
        let domain = &candidate.jacobian().expect("a repair is of a Jacobian").domain;
        // A k that is only the noise of quadrature is left out.
        let bend = if is_needless { 0.into() } else { self.tidy(&(-self.information() * &second), domain) };
        let at_truth = bend.with(theta, &frame.truth().into());
        let (size, sign) = (domain.simplify(&at_truth.abs()), domain.simplify(&at_truth.call(Func::Sign)));
        expansion.jacobian = Some(limit * (size * (Expr::sym(theta) - frame.truth()).pow(2) + 1).pow(sign));
        // The factor adds 2k to ∂² log J and −2k to ∂0 ∂ log J.
        for (term, expr) in &mut expansion.terms {
            match term {
                Term::Delta2 => *expr = self.tidy(&(&*expr + &bend / self.information()), domain),
                Term::Delta2Published => *expr = self.tidy(&(&*expr - &bend / self.information()), domain),
                _ => {}
            }
        }
        expansion.bend = Some(bend);
        Ok(())
    }

    /// Why the expansion does not hold at one point, if so. `at` has both θ and θ0 there.
    pub fn obstacle_at(&self, expansion: &Expansion, at: &mut Evaluator) -> Option<String> {
        let frame = &self.model.frame;
        if expansion.obstacle.is_some() {
            return expansion.obstacle.clone();
        } else if let Some(ambiguity) = self.ambiguity(at.value(&frame.theta().into())) {
            return Some(ambiguity);
        }
        match at.estimate(&self.information(), Wanted::SIGN) {
            Ok(information) if information.value == 0.0 && information.error == 0.0 => {
                return Some("the information is 0 there".into());
            }
            Err(Doubt::Diverges) => return Some("the information is infinite there".into()),
            Err(Doubt::Undefined) => return Some("the formula for the information is not defined there".into()),
            _ => {}
        }
        let limit = expansion.unrepaired.as_ref().map(|(_, limit)| limit)?;
        let mut kinks = [frame.theta(), frame.truth()].into_iter().flat_map(|name| limit.kinks(name));
        if kinks.any(|kink| at.may_vanish(&kink)) {
            return Some("the Jacobian has a kink there".into());
        }
        let roughly = Wanted { floor: 1.0, ..Wanted::SIGN };
        expansion.terms.iter().take(3).find_map(|(_, term)| match at.estimate(term, roughly).err()? {
            Doubt::Undefined => Some("the Jacobian is 0 or not smooth there".into()),
            Doubt::Diverges => Some("a moment that it needs is infinite there".into()),
            _ => None,
        })
    }

    /// J_n as the numeric layer takes it: with the constants put in, and Jeffreys' prior and a repair as plain expressions.
    pub fn target(&self, candidate: &Candidate) -> Result<Target> {
        let (frame, theta) = (&self.model.frame, self.model.theta());
        let jacobian = candidate.jacobian().expect("a target is a Jacobian");
        if matches!(jacobian.form, Form::Jeffreys) {
            self.check_information(jacobian, &candidate.place)?;
        }
        let plain = jacobian
            .without_fixed_factors(&self.sample_form(jacobian, |expr| frame.settle(expr)), &frame.parameter_names());
        let Some(((centre, _), bend)) =
            jacobian.repair.as_ref().map(|repair| Ok((repair, self.expansion(candidate)?.bend))).transpose()?
        else {
            return Ok(Target {
                volume: jacobian.volume().map(|volume| volume.map(|entry| frame.settle(entry))),
                ..plain.into()
            });
        };
        let bend = self.tidy(&frame.settle(&bend.unwrap_or(0.into())), &jacobian.domain);
        let at_mle = bend.with(theta, &mle_name().into());
        let (name, bend, estimate) = match centre {
            Centre::Mle => (mle_name(), at_mle, None),
            Centre::Estimate(estimate) => {
                let name = Name::from(&format!("@estimate {}", candidate.name));
                (name, bend.with(theta, &name.into()).or_else(&at_mle), Some((name, frame.settle(estimate))))
            }
        };
        Ok(Target {
            jacobian: plain * (bend * (Expr::sym(theta) - name).pow(2)).call(Func::Bend),
            volume: None,
            estimate,
        })
    }
}
