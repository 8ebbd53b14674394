//! How the data move with a parameter while the noise stays put.

use itertools::Itertools;

use super::Equation;
use super::draw::{Draw, Family};
use crate::expr::{Binder, End, Expr, Name};
use crate::kernel::Grounds;

/// Of a density, that are tried as its variable.
const MAX_PARTS: usize = 30;

impl Equation {
    pub(super) fn slopes_in(&mut self, theta: Name) -> Vec<Expr> {
        let mut slopes: Vec<(Name, Expr)> = Vec::new();
        for (column, spare) in self.system.columns.iter().zip(&self.system.spare_names) {
            let along = |expr: &Expr| {
                slopes.iter().map(|(name, slope)| expr.diff(*name) * slope).sum::<Expr>() + expr.diff(theta)
            };
            let mut own = along(&column.value);
            if let Some(draw) = &column.draw {
                let (drift, grounds) = self.drift(draw, *spare, &along);
                (own, self.grounds) = (own + column.value.diff(draw.name) * drift, self.grounds.and(grounds));
            }
            let slope = self.domain.simplify(&own.with_all(&self.inverse));
            slopes.push((column.name, self.as_disguised(&slope, theta).unwrap_or(slope)));
        }
        slopes.into_iter().map(|(_, slope)| slope).collect()
    }

    /// How a draw moves to keep its distribution function fixed, while its law moves as `along` says.
    fn drift(&self, draw: &Draw, spare: Name, along: &dyn Fn(&Expr) -> Expr) -> (Expr, Grounds) {
        if let Some(drift) = draw.drift_in_shape() {
            return (drift * along(&draw.shapes[0]), Grounds::Proved);
        }
        let (u, log_density, [low, high]) = (Expr::sym(draw.name), draw.log_density(), draw.ends());
        let score = along(&log_density);
        let edge = if along(&low).is_zero() {
            0.into()
        } else {
            (log_density.with(draw.name, &low) - &log_density).exp() * along(&low)
        };
        let relative = |expr: &Expr| expr.with(draw.name, &spare.into());
        let binder = match high.names().is_empty() && edge.is_zero() {
            true => Binder::Tail { end: End::new(high.value(&Default::default())) },
            false => Binder::Integral,
        };
        // In logarithms, a sum whose sign is not plain would get bars, which pass for a kink.
        let is_plain = |factor: &Expr| {
            let (base, power) = factor.base_and_exponent();
            let is_sum = base.terms().len() > 1 || base == u;
            draw.family == Family::Density && is_sum && power.as_integer().is_some() && !factor.may_overflow()
        };
        let plain = draw.density().split_factors(is_plain).0;
        let rest = &log_density - plain.log_abs();
        let weight = relative(&plain) / &plain * (relative(&rest) - &rest).exp();
        let by_quadrature = edge - (relative(&score) * weight).bind(binder, spare, &low, &u);
        if by_quadrature.is_closed_form() || !matches!(draw.family, Family::Density | Family::Beta) {
            return (by_quadrature, Grounds::Proved);
        }
        // An antiderivative differs from the distribution function by its value at an end, which may be a limit.
        let density = draw.density();
        let primitive = self.domain.antiderivative(&density, draw.name);
        let offsets = |primitive: &Expr| {
            [0.into(), primitive.with(draw.name, &low), primitive.with(draw.name, &high)]
                .map(|offset| primitive - offset)
        };
        let by_primitive = primitive.iter().flat_map(offsets).map(|distribution| -along(&distribution) / &density);
        // Where the density has none, its derivative along the parameter may have.
        let fluxes = primitive.is_none().then(|| self.domain.antiderivative(&along(&density), draw.name)).flatten();
        let by_primitive = by_primitive.chain(fluxes.iter().flat_map(offsets).map(|flux| -flux / &density));
        let by_primitive = by_primitive.filter_map(|drift| Some((self.domain.try_simplify(&drift)?, None)));
        // The drift is the one whose flux of mass keeps the density up, and vanishes at a fixed end.
        let is_proved = |drift: &Expr, clock: Option<Expr>| {
            let flux = self.domain.simplify(&(drift * &density));
            let fixed = || [&low, &high].into_iter().filter(|end| along(end).is_zero());
            let vanishes_at = |end: &Expr| {
                let there = self.domain.with(draw.name, self.domain.range(end));
                there.range(&flux).abs().high < 1e-280 || self.domain.simplify(&flux.with(draw.name, end)).is_zero()
            };
            // Where the drift never reaches the end, any other flux there would make the mass infinite.
            let never_arrives = || {
                let pace = drift.split_factors(|factor| factor.has(draw.name)).0;
                let clock = clock.or_else(|| self.domain.antiderivative(&pace.recip(), draw.name))?;
                fixed().find(|end| self.domain.at_end(&clock, draw.name, end).is_some_and(|time| time.is_infinite()))
            };
            self.domain.simplify(&(flux.diff(draw.name) + along(&density))).is_zero()
                && (fixed().any(vanishes_at) || never_arrives().is_some())
        };
        let mut doubtful = Vec::new();
        for (drift, clock) in by_primitive.chain(self.rigid_drifts(draw, along)).filter(|own| !own.0.is_infinite()) {
            if is_proved(&drift, clock) {
                return (drift, Grounds::Proved);
            }
            doubtful.push(drift);
        }
        let seen =
            |drift: Expr| Some((drift.clone(), self.outcomes.equal(&drift, &by_quadrature, &0.into()).grounds()?));
        doubtful.into_iter().unique().find_map(seen).unwrap_or((by_quadrature, Grounds::Proved))
    }

    /// The drifts that shift or stretch a part of the density, or hold it fixed, and so need no antiderivative.
    /// Each may come with a clock: the function of the draw that it advances evenly.
    fn rigid_drifts(&self, draw: &Draw, along: &dyn Fn(&Expr) -> Expr) -> impl Iterator<Item = (Expr, Option<Expr>)> {
        let (u, log_density) = (draw.name, draw.log_density());
        let (score, steepness) = (along(&log_density), log_density.diff(u));
        let parts = draw.density().find(|part| part.has(u) && part.is_closed_form());
        let parts = parts.into_iter().sorted_by_key(Expr::size).take(MAX_PARTS);
        let motions = |h: Expr| {
            let speeds = [(1.into(), Some(h.clone())), (h.clone(), Some(h.log_abs())), (along(&h), None)];
            speeds.map(|(speed, clock)| (speed / h.diff(u), clock))
        };
        let motions = parts.flat_map(motions).filter(|(motion, _)| !motion.is_zero()).collect_vec();
        motions.into_iter().filter_map(move |(motion, clock)| {
            let rate = -&score / (motion.diff(u) + &motion * &steepness);
            let rate = self.domain.seems_free_of(&rate, u).then(|| self.domain.try_simplify(&rate))??;
            (!rate.has(u)).then(|| (self.domain.simplify(&(rate * motion)), clock))
        })
    }

    /// Where θ acts on the only noise as a(θ)·c(u) does, the slope is a(θ)·b(x), and b may be read at any θ.
    /// This is for an inverse in which the algebra cannot see that.
    fn as_disguised(&self, slope: &Expr, theta: Name) -> Option<Expr> {
        let ([column], [noise]) = (&self.system.columns[..], &self.system.noises[..]) else { return None };
        let (value, u, domain) = (&column.value, noise.name, &self.domain);
        let is_mixed = slope.factors().iter().any(|factor| factor.has(theta) && factor.has(column.name));
        (is_mixed && !self.support_moves && value.kinks(theta).is_empty() && domain.is_smooth(value)).then_some(())?;
        let motion = domain.try_simplify(&(value.diff(theta) / value.diff(u)))?;
        let (rate, pace) = motion.split_factors(|factor| factor.has(theta));
        (!rate.has(u) && domain.is_smooth(&rate)).then_some(())?;
        let range = domain.range(&theta.into());
        let usual = [1.0, 0.0, range.point(0.5).0].into_iter().find(|own| range.low < *own && *own < range.high)?;
        let shape = (pace * value.diff(u)).with_all(&self.inverse).with(theta, &Expr::decimal(usual));
        Some(rate * domain.simplify(&shape))
    }
}
