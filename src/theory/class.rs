//! The transformations of a candidate's statistics for which Δ1 = 0.

use itertools::Itertools;

use super::{NoSolution, Theory, compare};
use crate::algebra::Domain;
use crate::error::Result;
use crate::expr::{Binder, Expr, Func, Name, Values};
use crate::kernel::{Evaluator, Wanted};
use crate::model::{Candidate, Terms, size_name};
use crate::spec::Norm;

pub struct Class {
    /// Each statistic with its c(θ). The class is where Σ |weight|·c = 0, with squared weights under the L2 norm.
    pub condition: Vec<(Name, Expr)>,
    /// The second weight over the first, where the class fixes it.
    pub ratio: Option<Expr>,
    /// One member, or why there is none.
    pub member: Result<Member, NoSolution>,
}

/// For each statistic: a transformation that mixes statistics, if the candidate has one, and a weight.
pub type Member = Vec<(Name, Option<Expr>, Expr)>;

impl Theory<'_> {
    pub fn class(&self, candidate: &Candidate, terms: &Terms) -> Result<Class> {
        let (frame, theta, statistics) = (&self.model.frame, self.model.theta(), &terms.equation.columns);
        let domain = &candidate.jacobian().expect("terms belong to a Jacobian").domain;
        let no_limit = |what: &dyn std::fmt::Display| {
            candidate
                .place
                .error(format!("`{what}` has no finite limit"))
                .help("write each statistic as a mean, not as a sum")
        };
        let limit = |expr: &Expr| self.statistic_limit(expr).ok_or_else(|| no_limit(expr));
        let limits: Vec<(Name, Expr)> =
            statistics.iter().map(|name| Ok((*name, limit(&Expr::sym(*name))?))).collect::<Result<_>>()?;
        let growth = self.fisher_information().log_diff(theta) / 2;
        let coefficient = |(_, slope): &(Expr, Expr)| {
            let size = if terms.norm == Norm::L2 { slope.pow(2) } else { slope.abs() };
            let own = size.diff(theta) / if terms.norm == Norm::L2 { 2 } else { 1 } - size * &growth;
            let own = self.tidy(&own.with_all(&limits), domain);
            if own.has(size_name()) { limit(&own) } else { Ok(own) }
        };
        let coefficients: Vec<Expr> = terms.coordinates.iter().map(coefficient).collect::<Result<_>>()?;
        let root = |expr: Expr| self.tidy(&if terms.norm == Norm::L2 { expr.sqrt() } else { expr }, domain);

        let region = frame.region();
        // Each c is the slope's growth less the information's, so it counts against the latter.
        let is_zero = |(c, (_, slope)): (&Expr, &(Expr, Expr))| {
            let floor = (slope.pow(if terms.norm == Norm::L2 { 2 } else { 1 }) * &growth).with_all(&limits).abs();
            compare(&0.into(), c, &floor.with(size_name(), &1.into()), &region, frame, domain).grounds().is_some()
        };
        let felt =
            coefficients.iter().zip(&terms.coordinates).filter(|own| !is_zero(*own)).map(|(c, _)| c).collect_vec();
        let has_one_sign = |point: &Values| {
            let mut at = Evaluator::new(point.clone());
            let mut sign =
                |c: &Expr| at.estimate(c, Wanted::SIGN).ok().filter(|own| own.value != 0.0).map(|own| own.value > 0.0);
            felt.iter().map(|c| sign(c)).all_equal_value().is_ok_and(|sign| sign.is_some())
        };
        let one_sided = || {
            let (size, total) =
                (felt.iter().map(|c| c.abs()).sum::<Expr>(), felt.iter().copied().cloned().sum::<Expr>());
            let by_search = || region.never_negative(&(size * Expr::decimal(1.0 - 1e-12) - total.abs())).failure();
            let product = || (felt.len() == 2).then(|| region.never_negative(&-(felt[0] * felt[1])).failure());
            Some(frame.values_at(&self.model.points()[0]))
                .filter(has_one_sign)
                .or_else(|| product().unwrap_or_else(by_search))
                .filter(has_one_sign)
        };
        let mut class = Class {
            condition: statistics.iter().copied().zip(coefficients.clone()).collect(),
            ratio: None,
            member: Ok(Vec::new()),
        };
        let wanted: Vec<Expr> = if felt.is_empty() {
            vec![1.into(); statistics.len()]
        } else if let Some(point) = one_sided() {
            let reason = format!(
                "the c that are not 0 have one sign at {theta} = {}, so no positive weights make the sum 0",
                crate::format::significant(point[&theta], 10)
            );
            class.member = Err(NoSolution { reason, is_proved: coefficients.iter().all(Expr::is_closed_form) });
            return Ok(class);
        } else if let [first, second] = &coefficients[..] {
            let ratio = root(-first / second);
            class.ratio = Some(ratio.clone());
            vec![1.into(), ratio]
        } else {
            // Those with c > 0 keep the weight 1, and the others are scaled to balance them.
            let own = |c: &Expr| region.sign(c).map_or_else(|| c.call(Func::Sign), |(sign, _)| sign.into());
            let signs = coefficients.iter().map(own).collect_vec();
            let sign = |j: usize| signs[j].clone();
            let part =
                |side: i64| coefficients.iter().enumerate().map(|(j, c)| c * (sign(j) * side + 1) / 2).sum::<Expr>();
            (0..statistics.len()).map(|j| root(((sign(j) + 1) + (sign(j) - 1) * part(1) / part(-1)) / 2)).collect()
        };
        let coordinates = terms
            .coordinates
            .iter()
            .map(|(value, _)| (value.clone(), self.tidy(&value.with_all(&limits), domain)))
            .collect_vec();
        class.member = self
            .weights(&wanted, &coordinates, domain)
            .map_err(|reason| NoSolution { reason, is_proved: false })
            .map(|weights| {
                let mixed = |value: &Expr| value.as_name().is_none().then(|| value.clone());
                itertools::izip!(statistics, &coordinates, weights)
                    .map(|(name, (value, _), weight)| (*name, mixed(value), weight))
                    .collect()
            });
        Ok(class)
    }

    /// Writes weights that are functions of θ as functions of the coordinates, each given with its limit.
    fn weights(&self, wanted: &[Expr], coordinates: &[(Expr, Expr)], domain: &Domain) -> Result<Vec<Expr>, String> {
        let (frame, theta) = (&self.model.frame, self.model.theta());
        let stand_in = Name::from("@coordinate");
        let inverses = coordinates.iter().map(|(_, limit)| {
            let is_monotone = limit.has(theta) && frame.region().sign(&limit.diff(theta)).is_some();
            let by_root = || {
                (limit - stand_in).bind(
                    Binder::Root,
                    theta,
                    &Expr::decimal(frame.range().low),
                    &Expr::decimal(frame.range().high),
                )
            };
            is_monotone
                .then(|| domain.isolate(limit, theta, &stand_in.into()).map_or_else(by_root, |inverse| inverse.value))
        });
        let inverses = inverses.collect_vec();
        let in_coordinate = |factor: &Expr, j: usize| -> Option<Expr> {
            let own = domain.with(stand_in, domain.range(&coordinates[j].0));
            let weight = if factor.has(theta) {
                own.simplify(&factor.with(theta, inverses[j].as_ref()?))
            } else {
                factor.clone()
            };
            // Beyond the limits that θ can give, a weight must still be a positive number.
            let guard = |part: &Expr| match part.base_and_exponent() {
                (base, power) if own.sign(&base) != Some(1) && base.has(stand_in) => base.abs().pow(power),
                _ => part.clone(),
            };
            let is_root = |part: &Expr| part.base_and_exponent().1.as_integer().is_none();
            let safe = weight.rewrite(&mut |part| is_root(part).then(|| guard(part)));
            Some(safe.factors().iter().map(guard).product::<Expr>().with(stand_in, &coordinates[j].0))
        };
        let mut weights = vec![Expr::int(1); wanted.len()];
        for (j, factor) in wanted
            .iter()
            .enumerate()
            .flat_map(|(j, weight)| expanded_factors(weight, domain).into_iter().map(move |factor| (j, factor)))
        {
            // With two statistics, a factor may as well divide the other's weight.
            let other = (wanted.len() == 2).then(|| Some((1 - j, in_coordinate(&factor.recip(), 1 - j)?))).flatten();
            let choices = in_coordinate(&factor, j).map(|weight| (j, weight)).into_iter().chain(other);
            let awkwardness = |weight: &Expr| {
                (
                    !weight.is_closed_form(),
                    weight.arguments_of(&[Func::Abs]).len(),
                    !weight.find(|part| part.terms().len() > 1).is_empty(),
                )
            };
            let (j, weight) = choices.min_by_key(|(_, weight)| awkwardness(weight)).ok_or(format!(
                "the statistics' limits do not determine {theta} one by one, so the weights could not be written in them"
            ))?;
            weights[j] = &weights[j] * weight;
        }
        Ok(weights)
    }
}

/// The factors, with 1 − x² taken apart again.
fn expanded_factors(expr: &Expr, domain: &Domain) -> Vec<Expr> {
    let apart = |factor: &Expr| {
        let (base, power) = factor.base_and_exponent();
        let logs =
            domain.try_simplify(&base.log()).filter(|_| base.terms().len() == 2 && domain.sign(&base) == Some(1));
        let parts = logs.map(|logs| {
            logs.terms()
                .iter()
                .map(|term| term.argument_of(Func::Log).map(|part| part.pow(&power)))
                .collect::<Option<Vec<_>>>()
        });
        parts.flatten().unwrap_or_else(|| vec![factor.clone()])
    };
    expr.factors().iter().flat_map(apart).collect()
}
