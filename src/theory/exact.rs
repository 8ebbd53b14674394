//! Recognizes the candidates whose coverage is exact at every n.

use itertools::Itertools;

use super::Theory;
use crate::expr::{Expr, Func};
use crate::kernel::{Evaluator, Grounds, Wanted};
use crate::model::{Candidate, Equation, Form, size_name};
use crate::numeric::Interval;

/// A Jacobian known to be exact. So is any that is proportional to it.
pub struct ExactForm {
    /// The derivative of its logarithm in θ.
    log_slope: Expr,
    reason: String,
    grounds: Grounds,
    /// For a location family, its |a(θ)|.
    group: Option<Expr>,
}

impl Theory<'_> {
    pub(super) fn exact_forms(&self) -> &[ExactForm] {
        self.exact_forms.get_or_init(|| {
            let own = self.model.candidates.iter().filter_map(|candidate| Some(&candidate.terms()?.equation));
            let equations =
                [&self.model.equation].into_iter().chain(own).unique_by(|equation| std::sync::Arc::as_ptr(equation));
            let equations =
                equations.filter(|_| !self.model.frame.is_several() && self.model.equation.censors.is_empty());
            equations.filter_map(|equation| self.group_form(equation).or_else(|| self.pivot_form(equation))).collect()
        })
    }

    /// The exact Jacobian of a location family.
    pub fn group_jacobian(&self) -> Option<Expr> {
        self.group_form(&self.model.equation).filter(|_| self.model.equation.censors.is_empty())?.group
    }

    /// The reason and its grounds, if the candidate is exact.
    pub(super) fn exactness(&self, candidate: &Candidate) -> Option<(String, Grounds)> {
        let mut known = self.kept.exactness.borrow_mut();
        known.entry(candidate.name.clone()).or_insert_with(|| self.find_exactness(candidate)).clone()
    }

    fn find_exactness(&self, candidate: &Candidate) -> Option<(String, Grounds)> {
        let (model, jacobian) = (self.model, candidate.jacobian().filter(|_| candidate.unknowns.is_empty())?);
        self.exact_forms().iter().find_map(|form| {
            let is_jeffreys = matches!(jacobian.form, Form::Jeffreys);
            if is_jeffreys && form.group.is_some() {
                return Some((format!("{}, and Jeffreys' prior is |a|", form.reason), form.grounds));
            } else if is_jeffreys && !self.fisher_information().is_closed_form() {
                return None;
            }
            let (own, relied) = self.tracked(|| self.sample_form(jacobian, |expr| model.frame.settle(expr)));
            let own = own.log_diff(model.theta());
            let seen = || {
                let [own, wanted] = [&own, &form.log_slope].map(|slope| model.in_means(slope));
                model.equation.outcomes.crossed().equal(&own, &wanted, &0.into()).grounds()
            };
            let same = jacobian
                .domain
                .simplify(&(&own - &form.log_slope))
                .is_zero()
                .then_some(Grounds::Proved)
                .or_else(seen)?;
            Some((form.reason.clone(), form.grounds.and(same).and(relied).and(self.grounds_of(jacobian))))
        })
    }

    /// Every slope is a(θ)·b(x), with one a that keeps its sign and whose integral runs once over the whole line.
    fn group_form(&self, equation: &Equation) -> Option<ExactForm> {
        let (frame, theta) = (&self.model.frame, self.model.theta());
        let slopes = equation
            .slopes
            .iter()
            .flatten()
            .map(|slope| equation.domain.simplify(&frame.settle(slope)))
            .filter(|slope| !slope.is_zero())
            .collect_vec();
        let factor = self.varying_part(slopes.first()?);
        let data = [&equation.columns[..], &[size_name()]].concat();
        let is_shared = |slope: &Expr| !equation.domain.simplify(&(slope / &factor)).has(theta);
        if factor.has_any(&data) || !slopes.iter().all(is_shared) || self.jumps(equation) {
            return None;
        }
        let ((sign, steady), range) = (equation.outcomes.sign(&factor)?, frame.range());
        let size = &factor * sign;
        let ends = [self.diverges(&size, range.low, 1)?, self.diverges(&size, range.high, -1)?];
        factor.poles(theta, &frame.values, range).is_empty().then(|| ExactForm {
            log_slope: factor.log_diff(theta),
            reason: format!("a location family in ∫a, since every slope is a({theta})·b(x)"),
            grounds: ends.into_iter().fold(steady.and(equation.grounds), Grounds::and),
            group: Some(factor.abs()),
        })
    }

    /// Whether the data jump as θ moves, which their slopes do not show.
    fn jumps(&self, equation: &Equation) -> bool {
        let signs = equation.generated.iter().flat_map(|(_, value)| value.arguments_of(&[Func::Sign]));
        signs.filter(|sign| sign.has(self.model.theta())).any(|sign| equation.outcomes.sign(&sign).is_none())
    }

    /// Whether the integral of a positive function of θ is infinite toward an end, from which the range lies `inward`.
    fn diverges(&self, size: &Expr, end: f64, inward: i64) -> Option<Grounds> {
        const NEAR: f64 = 1e-9;
        let (frame, theta, distance) = (&self.model.frame, self.model.theta(), Expr::sym(self.model.theta()));
        let near = self.model.domain.with(theta, Interval::new(0.0, NEAR));
        // θ now stands for the distance from the end, or for its inverse, and this is the integrand in log θ.
        let share = match end.is_finite() {
            true => size.by_distance(theta, &frame.exact_end(inward), inward) * &distance,
            false => size.with(theta, &(distance.recip() * -inward)) / &distance,
        };
        let is_endless = |primitive: Expr| {
            let there = self.model.domain.with(theta, Interval::at(end)).range(&primitive);
            there.abs().low >= f64::MAX / 2.0
        };
        if near.range(&near.simplify(&share)).low > 0.0
            || self.model.domain.antiderivative(size, theta).is_some_and(is_endless)
        {
            return Some(Grounds::Proved);
        }
        let at = |distance: f64| {
            Evaluator::new(frame.values_at(&[distance])).estimate(&share, Wanted::CLOSELY).ok().map(|share| share.value)
        };
        let [far, farther, farthest] = [1e-20, 1e-40, 1e-80].map(at);
        (farther? >= 0.999 * far? && farthest? >= 0.999 * farther? && far? > 0.0).then(|| Grounds::Seen(frame.range()))
    }

    /// One sufficient statistic, whose distribution function runs monotonely from 1 to 0 or back as θ crosses its range.
    fn pivot_form(&self, equation: &Equation) -> Option<ExactForm> {
        let (frame, theta) = (&self.model.frame, self.model.theta());
        let ([slope], [statistic], true) =
            (&equation.slopes.concat()[..], &equation.columns[..], equation.of_statistics)
        else {
            return None;
        };
        let (_, steady) = equation.outcomes.crossed().sign(slope).filter(|_| !self.jumps(equation))?;
        let swing =
            (slope.abs() * equation.log_density.exp()).integral(theta, &frame.exact_end(1), &frame.exact_end(-1));
        let (swing, points) = equation.outcomes.points(&swing);
        let mut seen = Interval::NONE;
        for point in &points {
            let Ok(swing) = Evaluator::new(point.clone()).estimate(&swing, Wanted::CLOSELY) else { continue };
            ((swing.value - 1.0).abs() < 1e-7).then_some(())?;
            seen = seen.hull(Interval::at(point[&theta]));
        }
        (seen != Interval::NONE).then(|| ExactForm {
            log_slope: frame.settle(slope).log_diff(theta),
            reason: format!("it inverts the distribution function of the sufficient statistic {statistic}"),
            grounds: Grounds::Seen(seen).and(steady).and(equation.grounds),
            group: None,
        })
    }
}
