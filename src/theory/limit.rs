//! The limit Jacobian J(θ0, θ).

use super::Theory;
use super::expectation::DataAt;
use super::minors::Minors;
use crate::algebra::{Domain, Elimination, symmetric};
use crate::expr::{Expr, Func, Name, Node};
use crate::model::{Candidate, Equation, Form, Jacobian, Volume, hide_means, size_name};
use crate::spec::Norm;

/// J_n and what it tends to, before any repair.
#[derive(Clone)]
pub struct Limit {
    /// J_n as a regular form, without any volume.
    pub form: Expr,
    /// J(θ0, θ).
    pub value: Expr,
    /// Where one of these is 0, J_n or J has a kink.
    pub kinks: Vec<Expr>,
}

/// Stands for 1/n.
pub fn inverse_size() -> Name {
    "@1/n".into()
}

fn divides_by_zero(expr: &Expr) -> bool {
    expr.is_zero() || !expr.find(|part| matches!(part.node(), Node::Pow([base, _]) if base.is_zero())).is_empty()
}

/// Those of each row of the design, but for what is 0 throughout in a row.
fn kinks_in_rows(expr: &Expr, name: Name, domain: &Domain) -> Vec<Expr> {
    let is_kinked = |average: &Expr| average.arguments_of(&[Func::Abs, Func::Sign]).iter().any(|own| own.has(name));
    let sums = expr.averages().into_iter().filter(is_kinked).map(|average| average.unrolled());
    let kinks = sums.flat_map(|sum| sum.terms().iter().flat_map(|term| term.kinks(name)).collect::<Vec<_>>());
    kinks.filter(|kink| !domain.simplify(kink).is_zero()).collect()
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
        jacobian.expr(&prepare).unwrap_or_else(|| {
            let prior = prepare(&self.eliminated_information().determinant()).sqrt();
            self.with_calculus(&jacobian.domain, |own| (own.tidy)(&prior))
        })
    }

    /// Leaves out the factors that do not depend on θ.
    pub(super) fn varying_part(&self, expr: &Expr) -> Expr {
        expr.split_factors(|factor| factor.has_any(&self.parameters)).0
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

    /// What a regular form tends to.
    pub(super) fn limit_of(&self, form: &Expr, equation: &Equation, data: DataAt, domain: &Domain) -> Expr {
        let (outer, means) = hide_means(&form.with(inverse_size(), &0.into()));
        let limits: Vec<(Name, Expr)> = means
            .iter()
            .map(|(name, mean)| (*name, self.expect(equation, &mean.node().children()[0], data, domain)))
            .collect();
        self.with_calculus(domain, |own| (own.tidy)(&outer.with_all(&limits)))
    }

    /// What a statistic or an estimate tends to, in terms of θ.
    pub(super) fn statistic_limit(&self, expr: &Expr) -> Option<Expr> {
        let (model, domain) = (self.model, &self.model.domain);
        Some(self.limit_of(&self.regular_form(expr, domain, false)?, &model.equation, DataAt::Parameters, domain))
    }

    /// Otherwise why there is none.
    pub(super) fn limit_jacobian(&self, candidate: &Candidate) -> Result<Limit, String> {
        let jacobian = candidate.jacobian().expect("only a Jacobian has a limit");
        self.remembered(&self.kept.limits, candidate.name.clone(), || self.find_limit(jacobian))
    }

    fn find_limit(&self, jacobian: &Jacobian) -> Result<Limit, String> {
        const NO_LIMIT: &str = "the Jacobian has no limit that could be found";
        let (equation, domain) = (self.equation_of(jacobian), &jacobian.domain);
        if let Some(reason) = self.irregularity().filter(|_| equation.support_moves && !equation.censors.is_empty()) {
            return Err(reason);
        }
        let form = self.varying_part(&self.sample_form(jacobian, Expr::clone));
        let form = self.regular_form(&form, domain, true).ok_or(NO_LIMIT)?;
        let volume = jacobian.volume().map(|volume| self.volume_limit(volume, equation, domain)).transpose()?;
        let limit = self.limit_of(&form, equation, DataAt::Truth, domain) * volume.unwrap_or(1.into());
        if divides_by_zero(&limit) {
            return Err(NO_LIMIT.into());
        } else if let Some(excess) = self.excess_of_rows(&limit) {
            let is_of_minors = jacobian.volume().is_some_and(|volume| volume.norm == Norm::Linf);
            let advice = if is_of_minors { "; a minor takes several rows at once, so use norm = \"l2\"" } else { "" };
            return Err(format!("for the limit of its Jacobian, {excess}{advice}"));
        }
        // The normal form may have left a minus sign in a factor that is dropped.
        let value = self.varying_part(&limit);
        let is_negative = value.is_closed_form() && value.value(&self.model.frame.values_at(&self.points[0])) < 0.0;
        let value = if is_negative { -value } else { value };
        let names = self.model.frame.parameters.iter().flat_map(|own| [own.name, own.truth]);
        let kinks = names.flat_map(|name| [value.kinks(name), kinks_in_rows(&value, name, domain)].concat());
        let kinks = kinks.chain(self.lost_kinks(&form, equation, domain)).collect();
        Ok(Limit { form, value, kinks })
    }

    /// Up to a factor free of θ.
    fn volume_limit(&self, volume: &Volume, equation: &Equation, domain: &Domain) -> Result<Expr, String> {
        if volume.norm == Norm::Linf {
            let limit = Minors { theory: self, equation, domain }.limit(&volume.rows);
            return limit.ok_or(
                "the limit of its sum of minors needs too many terms, or integrals within integrals; use norm = \"l2\""
                    .into(),
            );
        }
        let gram = symmetric(self.parameters.len(), |j, r| {
            self.expect(equation, &volume.rows.iter().map(|row| &row[j] * &row[r]).sum(), DataAt::Truth, domain)
        });
        Ok(self.with_calculus(domain, |own| (own.tidy)(&Elimination::new(&gram, own.tidy).determinant().sqrt())))
    }

    /// The limit does not show the kink of a term that tends to 0 at every θ, such as |mean(x) − mean(y)|.
    fn lost_kinks(&self, form: &Expr, equation: &Equation, domain: &Domain) -> Vec<Expr> {
        let (outer, means) = hide_means(form);
        let folded = outer.arguments_of(&[Func::Abs]).into_iter().map(|inner| inner.with_all(&means));
        let limits =
            folded.filter(Expr::aggregates).map(|inner| self.limit_of(&inner, equation, DataAt::Truth, domain));
        limits.filter(Expr::is_zero).collect()
    }
}
