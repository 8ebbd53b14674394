//! The limit Jacobian J(θ0, θ).

use super::Theory;
use crate::algebra::Domain;
use crate::expr::{Expr, Name, Node};
use crate::model::{Equation, Form, Jacobian, hide_means, size_name};

/// Stands for 1/n.
pub fn inverse_size() -> Name {
    "@1/n".into()
}

fn divides_by_zero(expr: &Expr) -> bool {
    expr.is_zero() || !expr.find(|part| matches!(part.node(), Node::Pow([base, _]) if base.is_zero())).is_empty()
}

impl Theory<'_> {
    /// The equation under which a Jacobian's means are taken.
    pub(super) fn equation_of<'b>(&'b self, jacobian: &'b Jacobian) -> &'b Equation {
        match &jacobian.form {
            Form::Terms(terms) if !terms.equation.of_statistics => &terms.equation,
            _ => &self.model.equation,
        }
    }

    /// J_n before any repair, with `prepare` applied to its ingredients.
    pub(super) fn sample_form(&self, jacobian: &Jacobian, prepare: impl Fn(&Expr) -> Expr) -> Expr {
        jacobian.expr(&prepare).unwrap_or_else(|| self.tidy(&prepare(&self.information()).sqrt(), &jacobian.domain))
    }

    /// Leaves out the factors that do not depend on θ.
    pub(super) fn varying_part(&self, expr: &Expr) -> Expr {
        expr.split_factors(|factor| factor.has(self.model.theta())).0
    }

    /// An expression in the sample, in terms of plain means and of 1/n. None if it has no finite form at 1/n = 0,
    /// though a factor free of θ may be dropped to get one if `up_to_a_factor`.
    pub(super) fn regular_form(&self, expr: &Expr, domain: &Domain, up_to_a_factor: bool) -> Option<Expr> {
        let small = inverse_size();
        let form = self.model.in_means(expr).without_sd().with(size_name(), &Expr::sym(small).recip());
        let at_limit = |form: &Expr| form.with(small, &0.into());
        if !form.has(small) || !divides_by_zero(&at_limit(&form)) {
            return Some(form);
        }
        let cleared = domain.with(small, crate::numeric::Interval::UNIT).try_simplify(&form)?;
        Some(if up_to_a_factor { self.varying_part(&cleared) } else { cleared })
            .filter(|form| !divides_by_zero(&at_limit(form)))
    }

    /// What a regular form tends to, for data drawn at `truth`.
    pub(super) fn limit_of(&self, form: &Expr, equation: &Equation, truth: &Expr, domain: &Domain) -> Expr {
        let (outer, means) = hide_means(&form.with(inverse_size(), &0.into()));
        let limits: Vec<(Name, Expr)> = means
            .iter()
            .map(|(name, mean)| (*name, self.expect(equation, &mean.node().children()[0], truth, domain)))
            .collect();
        self.tidy(&outer.with_all(&limits), domain)
    }

    /// What a statistic or an estimate tends to, in terms of θ.
    pub(super) fn statistic_limit(&self, expr: &Expr) -> Option<Expr> {
        let (model, domain) = (self.model, &self.model.domain);
        Some(self.limit_of(&self.regular_form(expr, domain, false)?, &model.equation, &model.theta().into(), domain))
    }

    /// The regular form of J_n, and J(θ0, θ).
    pub(super) fn limit_jacobian(&self, jacobian: &Jacobian) -> Option<(Expr, Expr)> {
        let form =
            self.regular_form(&self.varying_part(&self.sample_form(jacobian, Expr::clone)), &jacobian.domain, true)?;
        let limit =
            self.limit_of(&form, self.equation_of(jacobian), &self.model.frame.truth().into(), &jacobian.domain);
        // The normal form may have left a minus sign in a factor that is dropped.
        let positive = |limit: Expr| {
            let is_negative =
                limit.is_closed_form() && limit.value(&self.model.frame.values_at(&self.model.points()[0])) < 0.0;
            if is_negative { -limit } else { limit }
        };
        (!divides_by_zero(&limit)).then(|| (form, positive(self.varying_part(&limit))))
    }
}
