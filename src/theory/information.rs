//! What the likelihood alone gives: the information, and the geometry of an interest.

use itertools::Itertools;

use super::Theory;
use super::contraction::Geometry;
use super::expectation::DataAt;
use crate::algebra::{Elimination, Matrix, symmetric};
use crate::error::{Place, Result};
use crate::expr::{Binder, Expr, Func, Name, Node};
use crate::kernel::{Doubt, Evaluator, Wanted};
use crate::model::{Form, Interest, Jacobian, Point, Target, Volume};
use crate::spec::Norm;

impl Theory<'_> {
    /// One observation's log-likelihood, differentiated in the parameters with these indices.
    pub(super) fn score(&self, indices: &[usize]) -> Expr {
        let indices = indices.iter().copied().sorted().collect_vec();
        let Some((last, before)) = indices.split_last() else { return self.model.equation.log_density.clone() };
        self.remembered(&self.kept.scores, indices.clone(), || self.score(before).diff(self.parameters[*last]))
    }

    /// The expectation under the model, at the parameters themselves.
    pub(super) fn mean_of(&self, expr: &Expr) -> Expr {
        self.expect(&self.model.equation, expr, DataAt::Parameters, &self.model.domain)
    }

    /// Why the model has no expansion, if so.
    pub fn irregularity(&self) -> Option<String> {
        let equation = &self.model.equation;
        let theta = self.parameters.iter().exactly_one().map_or("the parameters", |only| only.as_str());
        let moving = equation.support_moves.then(|| format!("the support moves with {theta}"));
        let kinked = equation.likelihood_has_kinks.then(|| format!("the likelihood has kinks in {theta}"));
        moving.or(kinked).or(equation.is_discrete().then(|| "the data are counts, so coverage moves in jumps".into()))
    }

    /// Why there is no formula for the information, if so.
    pub fn lacks_information(&self) -> Option<String> {
        self.irregularity().filter(|_| self.model.equation.support_moves)
    }

    pub fn information(&self) -> Matrix {
        symmetric(self.parameters.len(), |j, r| {
            self.mean_of(&match self.model.equation.likelihood_has_kinks {
                true => self.score(&[j]) * self.score(&[r]),
                false => -self.score(&[j, r]),
            })
        })
    }

    /// The information on the only parameter.
    pub fn fisher_information(&self) -> Expr {
        self.information().concat().into_iter().exactly_one().expect("there is one parameter")
    }

    pub fn m3(&self) -> Expr {
        self.mean_of(&self.score(&[0; 3]))
    }

    pub(super) fn eliminated_information(&self) -> Elimination {
        let eliminate =
            || self.with_calculus(&self.model.domain, |own| Elimination::new(&self.information(), own.tidy));
        self.remembered(&self.kept.elimination, (), eliminate)
    }

    fn inverse_information(&self) -> Matrix {
        let invert = || self.contracting(&self.model.domain, |own| self.eliminated_information().inverse(own.tidy));
        self.remembered(&self.kept.inverse, (), invert)
    }

    /// n times the asymptotic variance of the interest's MLE.
    pub fn interest_variance(&self, interest: &Interest) -> Expr {
        let domain = &self.model.domain;
        self.remembered(&self.kept.variances, interest.name, || {
            let (variance, _) =
                self.with_calculus(domain, |own| own.variance(&self.inverse_information(), &interest.value));
            self.finished(&variance, domain)
        })
    }

    /// The η^j of the matching equation Σ ∂j(J·η^j) = 0, without the constant factors that they share.
    pub fn eta(&self, interest: &Interest) -> Vec<Expr> {
        let domain = &self.model.domain;
        let parts = self.with_calculus(domain, |own| {
            let (variance, direction) = own.variance(&self.inverse_information(), &interest.value);
            direction
                .iter()
                .map(|part| self.finished(&(own.tidy)(&(part / variance.recip().sqrt())), domain))
                .collect_vec()
        });
        let felt = parts.iter().filter(|part| !part.is_zero()).collect_vec();
        let is_shared = |factor: &Expr| {
            let is_number =
                factor.names().iter().all(|name| name == "pi") && !factor.binds() && factor.averages().is_empty();
            is_number || (!factor.has_any(&self.parameters) && felt.iter().all(|part| part.factors().contains(factor)))
        };
        let shared = felt.first().map_or(1.into(), |first| first.split_factors(is_shared).0);
        let shared = if shared.looks_negative() { -shared } else { shared };
        parts.iter().map(|part| part / &shared).collect()
    }

    /// 1 or −1 as an interest rises or falls with the only parameter. None where there are several.
    pub(super) fn direction(&self, interest: &Interest) -> Option<Expr> {
        let (frame, theta) = (&self.model.frame, *self.parameters.iter().exactly_one().ok()?);
        let slope = interest.value.diff(theta);
        // The sign may differ at other values of a constant.
        match frame.free_constants().any(|own| slope.has(own.name)) {
            true => {
                Some(self.model.domain.simplify(&slope.with(theta, &Expr::decimal(self.probes[0][0])).call(Func::Sign)))
            }
            false => frame.region().first_sign(&frame.settle(&slope)).map(Expr::int),
        }
    }

    pub(super) fn geometry(&self, interest: &Interest) -> Geometry {
        // No Δ changes when the interest is mapped upward.
        let value = self.direction(interest).map_or(interest.value.clone(), |sign| sign * self.parameters[0]);
        let third = |indices: [usize; 3]| self.mean_of(&self.score(&indices));
        self.remembered(&self.kept.geometries, value.clone(), || {
            self.contracting(&self.model.domain, |own| own.geometry(&self.inverse_information(), &third, &value))
        })
    }

    /// The study points at which an integral in some expression diverges. For values alone, they show it themselves.
    pub(super) fn infinite_points(&self, exprs: &[Expr]) -> Vec<&Point> {
        let diverges = |point: &&Point| {
            let mut at = Evaluator::new(self.model.frame.values_at(point));
            exprs.iter().any(|expr| at.trouble(expr) == Some(Doubt::Diverges))
        };
        self.points.iter().filter(|_| self.is_shown).filter(diverges).collect()
    }

    pub(super) fn check_information(&self, jacobian: &Jacobian, place: &Place) -> Result<()> {
        let is_jeffreys = matches!(jacobian.form, Form::Jeffreys);
        if let Some(reason) = self.lacks_information() {
            let error =
                || place.error(format!("there is no Jeffreys' prior, since {reason}")).help("write a prior out");
            return if is_jeffreys { Err(error()) } else { Ok(()) };
        }
        if let Some(excess) = self.information().concat().iter().find_map(|entry| self.excess_of_rows(entry)) {
            let error = self.model.equation.place.error(format!("the information cannot be found: {excess}"));
            return Err(error.help("round the covariates, so that fewer rows differ"));
        }
        let diagonal = self.information().into_iter().enumerate().map(|(j, row)| row[j].clone()).collect_vec();
        let points = self.infinite_points(&diagonal);
        match points.first().map(|point| self.model.frame.describe(point)) {
            Some(point) if is_jeffreys || self.exact_forms().is_empty() => {
                let message = format!("the Fisher information is an infinite expectation at {point}");
                let error = self.model.equation.place.error(message).of_points(points);
                Err(error.help("the expansion needs it finite; `simulate` and `fit` work without it"))
            }
            _ => Ok(()),
        }
    }

    /// Jeffreys' prior as the numeric layer takes it: that of each data set's own rows.
    pub(super) fn jeffreys_target(&self, jacobian: &Jacobian, place: &Place) -> Result<Target> {
        self.check_information(jacobian, place)?;
        let frame = &self.model.frame;
        if let Some(volume) = self.information_root() {
            return Ok(Target { volume: Some(volume.map(|entry| frame.settle(entry))), ..Expr::int(1).into() });
        }
        let prior = self.sample_form(jacobian, |expr| frame.settle(expr)).over_sample();
        let is_series =
            |part: &Expr| matches!(part.node(), Node::Bind(Binder::Sum, _, [.., high]) if high.is_infinite());
        if frame.is_several() && !prior.find(is_series).is_empty() {
            let message = "Jeffreys' prior is an endless sum here, which is too slow with several parameters";
            return Err(place.error(message).help("write a prior out, or use `root`"));
        }
        Ok(jacobian.without_fixed_factors(&prior, &self.parameters).into())
    }

    /// For a regression of counts whose scores are linear in the count: a row whose square is one row's information.
    /// Far along a separation one row has nearly all the weight, and the determinant of their sum would be mere rounding.
    fn information_root(&self) -> Option<Volume> {
        let (equation, domain) = (&self.model.equation, &self.model.domain);
        let is_regression =
            !equation.design.is_empty() && equation.design.draws.is_empty() && equation.censors.is_empty();
        let [count] = equation.responses() else { return None };
        (is_regression && equation.is_discrete() && self.model.frame.is_several()).then_some(())?;
        let slopes =
            (0..self.parameters.len()).map(|j| self.tidy(&self.score(&[j]).diff(*count), domain)).collect_vec();
        slopes.iter().all(|slope| !slope.has(*count)).then_some(())?;
        let moment =
            |power: i64| self.expect_in_row(equation, &Expr::sym(*count).pow(power), DataAt::Parameters, domain);
        let spread = self.tidy(&(moment(2) - moment(1).pow(2)), domain).sqrt();
        Some(Volume { rows: vec![slopes.iter().map(|slope| slope * &spread).collect()], norm: Norm::L2 })
    }

    /// Why an interest has no asymptotic variance at a point, if so.
    pub fn fault_at(&self, interest: &Interest, at: &mut Evaluator) -> Option<String> {
        self.degeneracy(at).or_else(|| self.fault_of(interest, at))
    }

    /// Why the information is not finite and positive definite at a point, if so.
    fn degeneracy(&self, at: &mut Evaluator) -> Option<String> {
        let information = self.information();
        let fault = |(j, pivot): (usize, &Expr)| match at.derived(pivot, Wanted::SIGN) {
            Ok(own) if own.value == 0.0 && own.error == 0.0 => {
                Some(if self.model.frame.is_several() { "the information is singular" } else { "the information is 0" })
            }
            Err(Doubt::Diverges) => Some("the information is infinite"),
            Err(Doubt::Undefined) => Some("the formula for the information is not defined"),
            Err(Doubt::Inaccurate) if at.estimate(&information[j][j], Wanted::CLOSELY).is_ok() => {
                Some("the information cannot be told from a singular one")
            }
            _ => None,
        };
        self.eliminated_information().pivots.iter().enumerate().find_map(fault).map(|fault| format!("{fault} there"))
    }

    /// Why an interest is no regular function of several parameters at a point, if so.
    pub(super) fn fault_of(&self, interest: &Interest, at: &mut Evaluator) -> Option<String> {
        if interest.is_parameter() || !self.model.frame.is_several() {
            return None;
        }
        let (name, value) = (interest.name, self.model.domain.resolve_signs(&interest.value));
        let kinks = self.parameters.iter().flat_map(|own| value.kinks(*own));
        if kinks.chain(value.breaks(&self.parameters)).chain(value.needs()).any(|part| at.may_vanish(&part)) {
            return Some(format!("`{name}` is not smooth there"));
        }
        // An exponential may underflow, but is never 0.
        let slope = |own: &Name| self.tidy(&value.diff(*own), &self.model.domain).split_factors(Expr::may_overflow).1;
        let is_flat = self.parameters.iter().all(|own| at.may_vanish(&slope(own)));
        is_flat.then(|| format!("the gradient of `{name}` is 0 there"))
    }
}
