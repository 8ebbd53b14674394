//! Recognizes the candidates whose coverage is exact at every n.

use itertools::Itertools;

use super::Theory;
use crate::expr::Expr;
use crate::model::{Candidate, Equation, Form, size_name};

/// A Jacobian known to be exact. So is any that is proportional to it.
pub struct ExactForm {
    /// The derivative of its logarithm in θ.
    log_slope: Expr,
    reason: String,
    /// For a location family, its |a(θ)|.
    group: Option<Expr>,
}

impl Theory<'_> {
    pub(super) fn exact_forms(&self) -> &[ExactForm] {
        self.exact_forms.get_or_init(|| {
            let own = self.model.candidates.iter().filter_map(|candidate| Some(&candidate.terms()?.equation));
            let equations =
                [&self.model.equation].into_iter().chain(own).unique_by(|equation| std::sync::Arc::as_ptr(equation));
            equations.filter_map(|equation| self.group_form(equation).or_else(|| self.pivot_form(equation))).collect()
        })
    }

    /// The exact Jacobian of a location family.
    pub fn group_jacobian(&self) -> Option<Expr> {
        self.group_form(&self.model.equation)?.group
    }

    /// The reason, if the candidate is exact.
    pub(super) fn exactness(&self, candidate: &Candidate) -> Option<String> {
        let (model, jacobian) = (self.model, candidate.jacobian().filter(|_| candidate.unknowns.is_empty())?);
        self.exact_forms().iter().find_map(|form| {
            let is_jeffreys = matches!(jacobian.form, Form::Jeffreys);
            if is_jeffreys && form.group.is_some() {
                return Some(format!("{}, and Jeffreys' prior is |a| (proved)", form.reason));
            } else if is_jeffreys && !self.information().is_closed_form() {
                return None;
            }
            let own = self.sample_form(jacobian, |expr| model.frame.settle(expr)).log_diff(model.theta());
            let is_proved = jacobian.domain.simplify(&(&own - &form.log_slope)).is_zero();
            let is_seen =
                || model.equation.scatter.agree(&(model.in_means(&own) + 1), &(model.in_means(&form.log_slope) + 1));
            (is_proved || is_seen())
                .then(|| format!("{} ({})", form.reason, if is_proved { "proved" } else { "seen numerically" }))
        })
    }

    /// Every slope is a(θ)·b(x), with one a that keeps its sign and whose integral runs over the whole line.
    fn group_form(&self, equation: &Equation) -> Option<ExactForm> {
        let (frame, theta) = (&self.model.frame, self.model.theta());
        let slopes = equation
            .slopes
            .iter()
            .map(|slope| equation.domain.simplify(&frame.settle(slope)))
            .filter(|slope| !slope.is_zero())
            .collect_vec();
        let factor = self.varying_part(slopes.first()?);
        let data = [&equation.columns[..], &[size_name()]].concat();
        let is_shared = |slope: &Expr| !equation.domain.simplify(&(slope / &factor)).has(theta);
        if factor.has_any(&data) || !slopes.iter().all(is_shared) || equation.scatter.sign(&factor).is_none() {
            return None;
        }
        let range = frame.range();
        let [low, middle, high] = [range.low, range.point(0.3).0, range.high].map(Expr::decimal);
        let diverges =
            |from: &Expr, to: &Expr| factor.abs().integral(theta, from, to).value(&frame.values).is_infinite();
        let reason = format!("a location family in ∫a, since every slope is a({theta})·b(x)");
        (diverges(&low, &middle) && diverges(&middle, &high)).then(|| ExactForm {
            log_slope: factor.log_diff(theta),
            reason,
            group: Some(factor.abs()),
        })
    }

    /// One sufficient statistic, whose distribution function runs monotonely from 1 to 0 or back as θ crosses its range.
    fn pivot_form(&self, equation: &Equation) -> Option<ExactForm> {
        let (frame, theta) = (&self.model.frame, self.model.theta());
        let ([slope], [statistic], true) = (&equation.slopes[..], &equation.columns[..], equation.of_statistics) else {
            return None;
        };
        equation.scatter.crossed().sign(slope)?;
        let [low, high] = [frame.range().low, frame.range().high].map(Expr::decimal);
        let swing = (slope.abs() * equation.log_density.exp()).integral(theta, &low, &high);
        let values = equation.scatter.values(&Expr::sym(*statistic));
        let is_whole = |(value, n): (&f64, usize)| {
            let mut at = frame.values_with_size(n);
            at.insert(*statistic, *value);
            (swing.value(&at) - 1.0).abs() < 1e-8
        };
        let reason = format!("it inverts the distribution function of the sufficient statistic {statistic}");
        values.iter().zip([2, 3, 7].repeat(5)).all(is_whole).then(|| ExactForm {
            log_slope: frame.settle(slope).log_diff(theta),
            reason,
            group: None,
        })
    }
}
