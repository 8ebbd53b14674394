//! One integrand at one value of its free names: where its mass is, and which rule takes it.

use itertools::Itertools;

use super::abreast::{Abreast, Totals};
use super::{Integral, Integrand};
use crate::expr::Binder;
use crate::kernel::nested::Nested;
use crate::kernel::{Landmarks, Machine};
use crate::numeric::chebyshev::{POINTS, RULE};
use crate::numeric::lanes::{exp_row, log_row};
use crate::numeric::{
    Axis, Interval, LANES, Mesh, Quadrature, Row, Sums, Survey, Trouble, on_line, tolerance, trapezoid,
};

/// The costs of integrals within integrals multiply, so each gets about this many panels at most.
const NESTED_PANELS: usize = 100;
/// The most terms of a sum.
const MAX_COUNTS: usize = 1 << 20;

/// Far in a tail, what is not finite comes from overflow or rounding, and is left out.
/// `kept` narrows to the stretch that has no such place.
fn clear_overflow(values: &mut Row, v: &Row, kept: &mut Interval) {
    for (value, v) in values.iter_mut().zip(v.0).filter(|(value, v)| !value.is_finite() && v.abs() > 1.5) {
        *value = 0.0;
        *kept =
            if v < 0.0 { Interval::new(kept.low.max(v), kept.high) } else { Interval::new(kept.low, kept.high.min(v)) };
    }
}

/// The largest value right beside what was left out, which stands for what that loses.
fn cliff(mesh: &Mesh, kept: Interval) -> f64 {
    let nodes = mesh.panels.iter().flat_map(|panel| {
        let place = |u: f64| panel.low + (panel.high - panel.low) * (u + 1.0) / 2.0;
        RULE.nodes.map(place).into_iter().zip(panel.rows[0].0)
    });
    let is_lost =
        |(v, value): (f64, f64)| value == 0.0 && !Interval::new(kept.low + 1e-9, kept.high - 1e-9).contains(v);
    let edges = nodes.tuple_windows().filter(|(a, b)| is_lost(*a) != is_lost(*b));
    edges.map(|(a, b)| (a.1 + b.1).abs()).fold(0.0, f64::max)
}

/// An integrand with its working memory, at one value of each free name.
pub struct Run<'a> {
    integrand: &'a Integrand,
    ends: Machine,
    body: Machine,
    nested: Option<Machine>,
    arguments: Vec<f64>,
    landmarks: Landmarks,
    /// The latest.
    pub mesh: Option<Mesh>,
    pub keeps_mesh: bool,
    /// The lanes in which the nested factor was last left out, for want of weight.
    is_skipped: [bool; LANES],
}

impl Integrand {
    pub(super) fn start(&self) -> Run<'_> {
        let (body, nested) = (self.body.machine(), self.nested.as_ref().map(Nested::machine));
        Run {
            integrand: self,
            ends: self.ends.machine(),
            body,
            nested,
            arguments: Vec::new(),
            landmarks: self.landmarks.clone(),
            mesh: None,
            keeps_mesh: false,
            is_skipped: [false; LANES],
        }
    }
}

impl Run<'_> {
    pub fn at(&mut self, arguments: Vec<f64>) -> Result<Integral, Trouble> {
        for machine in [&mut self.ends, &mut self.body].into_iter().chain(&mut self.nested) {
            arguments.iter().enumerate().for_each(|(index, value)| machine.set(index, value));
        }
        self.arguments = arguments;
        let (low, high) = (self.ends.run().output(0)[0], self.ends.output(1)[0]);
        match self.integrand.binder {
            Binder::Tail { end } => self.better_tail(Interval::new(low, end.value()), high),
            Binder::Sum => self.sum(low, high),
            _ => self.between(low, high),
        }
    }

    /// Those of the `lanes` that one rule along this axis settles.
    pub fn abreast(&mut self, arguments: &[&Row], lanes: &[usize], axis: Axis) -> Vec<(usize, Integral)> {
        for machine in [&mut self.ends, &mut self.body] {
            arguments.iter().enumerate().for_each(|(index, row)| machine.set(index, *row));
        }
        let ends = [*self.ends.run().output(0), *self.ends.output(1)];
        let own_axis = |lane: usize| Axis { range: Interval::new(ends[0][lane], ends[1][lane]), ..axis };
        let values = |lane: usize| arguments.iter().map(|row| row[lane]).collect_vec();
        let mut landmarks = vec![Vec::new(); LANES];
        lanes.iter().for_each(|lane| landmarks[*lane] = self.landmarks.at(&values(*lane), own_axis(*lane).range));
        let mut rule = Abreast { body: &mut self.body, ends, axis };
        let Totals { masses, sizes, errors, heights } = rule.integrate(&landmarks, |heights| {
            // The lanes are neighbours, so the rounding of a few is that at their two ends, unless those differ much.
            let mut noises = Row::splat(f64::NAN);
            for group in lanes.chunks(POINTS) {
                let noise = |lane: usize| self.integrand.noise(&values(lane), own_axis(lane), heights[lane]);
                let ends = noise(group[0]).zip(noise(group[group.len() - 1])).map(|(a, b)| (a.min(b), a.max(b)));
                let shared =
                    ends.filter(|(least, most)| *most < tolerance::INTEGRAL.max(30.0 * least)).map(|own| own.1);
                for lane in group {
                    noises[*lane] = shared.or_else(|| noise(*lane)).filter(|own| *own < 1e-4).unwrap_or(f64::NAN);
                }
            }
            noises
        });
        let integral = |lane: usize| Integral {
            mass: masses[lane],
            error: errors[lane],
            size: sizes[lane],
            height: heights[lane],
            ..Integral::ZERO
        };
        lanes.iter().filter(|lane| !errors[**lane].is_nan()).map(|lane| (*lane, integral(*lane))).collect()
    }

    /// Over the whole numbers from `low` to `high`, or until the terms have died away.
    fn sum(&mut self, low: f64, high: f64) -> Result<Integral, Trouble> {
        let (mut total, mut rows) =
            (Integral { height: f64::MIN, ..Integral::ZERO }, vec![Row::ZERO; self.switches() + 1]);
        for start in (0..MAX_COUNTS).step_by(LANES).map(|offset| low + offset as f64) {
            let (counts, taken) = (Row::from_fn(|lane| (start + lane as f64).min(high)), (high - start + 1.0) as usize);
            let height = self.heights(&counts, true).iter().copied().fold(f64::MIN, f64::max);
            if taken == 0 || height < total.height - 50.0 {
                return Ok(if total.size == 0.0 { Integral::ZERO } else { total });
            }
            let shrink = (total.height - height).min(0.0).exp();
            total.height = total.height.max(height);
            self.fill(&counts, &Row::splat(1.0), total.height, &mut rows);
            let (terms, within) = (&rows[0][..taken.min(LANES)], &rows[self.switches()][..taken.min(LANES)]);
            let size: f64 = terms.iter().map(|term| term.abs()).sum();
            if !size.is_finite() {
                return Err(Trouble::Undefined);
            }
            // A term is the exponential of a sum of logarithms of factorials, and has their rounding.
            let error = 1e-15 * (50.0 + counts[LANES - 1] * (start + 2.0).ln()) * size;
            total.mass = total.mass * shrink + terms.iter().sum::<f64>();
            total.size = total.size * shrink + size;
            total.error = total.error * shrink + error + self.nested.as_ref().map_or(0.0, |_| within.iter().sum());
        }
        Err(Trouble::Unsettled)
    }

    /// The rows that `fill` writes after the first.
    pub fn switches(&self) -> usize {
        self.body.outputs().count() - 2 + self.nested.as_ref().map_or(0, |nested| nested.outputs().count())
    }

    /// The integral up to `x` of a body that integrates to 0 over the range, from the tail that cancels less.
    fn better_tail(&mut self, range: Interval, x: f64) -> Result<Integral, Trouble> {
        let t = range.to_line(x);
        let step = 1e-6 * (1.0 + t.abs());
        let (points, stretch) = range.points(&Row::padded(&[t, t + step]));
        self.body.set(self.arguments.len(), &points);
        let weight = self.body.run().output(0);
        let rise = (weight[1] - weight[0] + (stretch[1] / stretch[0]).ln()) / step;
        // A weight that rises slowly from 0 has most of its mass below, past what floating point can reach.
        let upper_first = rise < if range.low == 0.0 && x < 0.5 { 0.1 } else { 0.0 };
        let mut tail = |upper: bool| match (upper, &self.integrand.upper) {
            (true, Some(upper)) => upper.start().at(self.arguments.clone()).map(Integral::negated),
            (true, None) => self.between(x, range.high).map(Integral::negated),
            (false, _) => self.between(range.low, x),
        };
        let first = tail(upper_first);
        if first.as_ref().is_ok_and(|tail| tail.is_settled && tail.size < 1e3 * tail.mass.abs()) {
            return first;
        }
        let doubt = |tail: &Result<Integral, Trouble>| {
            tail.as_ref().map_or(f64::INFINITY, |tail| (tail.error + 1e-16 * tail.size).ln() + tail.height)
        };
        std::cmp::min_by(first, tail(!upper_first), |a, b| doubt(a).total_cmp(&doubt(b)))
    }

    /// The logarithm of the integrand's size, with or without its nested factor.
    fn heights(&mut self, x: &Row, with_nested: bool) -> Row {
        let variable = self.arguments.len();
        self.body.set(variable, x);
        let mut heights = *self.body.run().output(0);
        let mut include = |factor: &Row| {
            let sizes = log_row(&Row(factor.map(f64::abs)));
            heights.update(|lane, height| height + sizes[lane]);
        };
        include(self.body.output(1));
        if let Some((nested, machine)) =
            self.integrand.nested.as_ref().zip(self.nested.as_mut()).filter(|_| with_nested)
        {
            machine.set(variable, x);
            nested.run(machine);
            include(machine.output(0));
        }
        heights
    }

    /// The integrand times the `slope` and over e^`height` in the first row, and its kinks in the next.
    /// The last row of a nested one gets the error from within.
    fn fill(&mut self, x: &Row, slope: &Row, height: f64, rows: &mut [Row]) {
        let (mut logs, stretch) = (self.heights(x, false), log_row(slope));
        logs.update(|lane, log| log + stretch[lane] - height);
        rows.iter_mut().zip(self.body.outputs().skip(1)).for_each(|(row, output)| *row = *output);
        let Some((nested, machine)) = self.integrand.nested.as_ref().zip(self.nested.as_mut()) else {
            let sizes = exp_row(&logs);
            return rows[0].update(|lane, rest| sizes[lane].copysign(rest));
        };
        self.is_skipped = logs.map(|log| log < -300.0 && log > f64::NEG_INFINITY);
        // A lane with no weight repeats the one before, which costs nothing.
        let mut last = x[0];
        machine.input(self.arguments.len()).set(|lane| {
            last = if logs[lane] < -300.0 { last } else { x[lane] };
            last
        });
        let (error, factor) = (nested.run(machine), machine.output(0));
        let weighted = |row: &Row| {
            let sizes = log_row(&Row(row.map(f64::abs)));
            exp_row(&Row::from_fn(
                |lane| if logs[lane] < -300.0 { f64::NEG_INFINITY } else { logs[lane] + sizes[lane] },
            ))
        };
        let (sizes, errors) = (weighted(factor), weighted(&error));
        rows[0].update(|lane, rest| sizes[lane].copysign(rest * 1f64.copysign(factor[lane])));
        let mut errors = Row::from_fn(|lane| if sizes[lane].is_finite() { errors[lane] } else { 0.0 });
        // A panel may end on a jump, which the least error flips, but only over a width as small.
        for panel in errors.as_chunks_mut::<POINTS>().0 {
            (panel[0], panel[POINTS - 1]) = (panel[1], panel[POINTS - 2]);
        }
        let further = machine.outputs().skip(1).copied().chain([errors]);
        rows[self.body.outputs().count() - 1..].iter_mut().zip(further).for_each(|(row, own)| *row = own);
    }

    /// Whether the mass in each decade has stopped falling, at an end as far as floating point reaches.
    fn diverges(&mut self, range: Interval) -> bool {
        let reach = range.reach();
        let far = |end: f64| if range == Interval::LINE { [end, end * 1e-9] } else { [end, end * 0.8] };
        let t = Row::padded(&[far(reach.low), far(reach.high)].concat());
        let (x, slope) = range.points(&t);
        let heights = self.heights(&x, true);
        let mass = |lane: usize| heights[lane] + if range == Interval::LINE { t[lane].abs() } else { slope[lane] }.ln();
        [0, 2].into_iter().any(|lane| mass(lane) > f64::NEG_INFINITY && mass(lane) >= mass(lane + 1) - 0.01)
    }

    /// At places on an axis. A nested factor may outgrow any weight, so a tail has no value where that was left out.
    fn fill_along(&mut self, axis: Axis, v: &Row, height: f64, rows: &mut [Row]) {
        let (x, slope) = axis.points(v);
        self.fill(&x, &slope, height, rows);
        rows[0].update(|lane, value| if self.is_skipped[lane] && v[lane].abs() > 1.5 { f64::NAN } else { value });
    }

    /// By a trapezoid rule, which needs far fewer values of a nested factor than a mesh does.
    fn evenly(&mut self, axis: Axis, height: f64, tolerance: f64) -> Result<Sums, f64> {
        trapezoid(axis.limits(), tolerance, &mut |v| {
            let mut rows = [Row::ZERO; 2];
            self.fill_along(axis, v, height, &mut rows);
            rows
        })
    }

    fn between(&mut self, low: f64, high: f64) -> Result<Integral, Trouble> {
        if low > high {
            return self.between(high, low).map(Integral::negated);
        } else if low == high {
            return Ok(Integral::ZERO);
        } else if low.is_nan() || high.is_nan() {
            return Err(Trouble::Undefined);
        }
        let (range, mut vanishes, is_nested) = (Interval::new(low, high), false, self.nested.is_some());
        let suspects = self.landmarks.at(&self.arguments, range);
        // An inner integral is taken very often, so it looks at each landmark once: just beside it, since a factor may be 0 there.
        let hints = (!self.arguments.is_empty())
            .then(|| suspects.iter().map(|x| x + 1e-9 * x.abs().max(1e-9)).collect::<Vec<_>>());
        let mut survey = |with_nested: bool| {
            let mut heights = on_line(|x: &Row| {
                let heights = self.heights(x, with_nested);
                vanishes |= heights.contains(&f64::NEG_INFINITY);
                heights
            });
            let guess = Axis { range, centre: 0.0, scale: 1.0 };
            match &hints {
                Some(hints) => Survey::with_hints(guess, hints, &mut heights),
                None => Survey::of_function(guess, &suspects, &mut heights),
            }
        };
        // The costly factor is surveyed too only if the rest does not die away by itself.
        let found = match survey(false) {
            // A nested factor that is 0 throughout may only have underflowed.
            Some(found) if is_nested && found.is_open => Some(survey(true).ok_or(Trouble::Unsettled)?),
            found => found,
        };
        let Some(Survey { axis, breaks, height, peaks, .. }) = found else {
            return if vanishes { Ok(Integral::ZERO) } else { Err(Trouble::Undefined) };
        };
        let switches = self.switches();
        // No goal is set below the integrand's own rounding.
        let rounding = self.integrand.noise(&self.arguments, axis, height);
        let noise = rounding.unwrap_or(0.0);
        let mut tolerance = tolerance::INTEGRAL.max(8.0 * axis.resolution()).max(noise.min(1e-3));
        let peaks = peaks.into_iter().map(|(position, _)| range.point(position).0).collect_vec();
        if rounding.is_some() && self.integrand.has_one_bump && is_nested && switches == 1 && !self.keeps_mesh {
            match self.evenly(axis, height, tolerance) {
                Ok(sums) => return Ok(Integral { axis: Some(axis), peaks, ..Integral::of(sums, height, noise) }),
                // Nor is it set below the errors from within.
                Err(share) => tolerance = tolerance.max(share.clamp(0.0, 1e-3) / 10.0),
            }
        }
        let is_inner = !self.arguments.is_empty() || self.integrand.binder != Binder::Integral;
        let panels = if is_nested || is_inner { 2 * breaks.len() + NESTED_PANELS } else { usize::MAX };
        let mut kept = Interval::LINE;
        let mesh = Quadrature { outputs: 1, switches, tolerance, floor: 0.0, limits: axis.limits() }.integrate_within(
            &breaks,
            panels,
            &mut |v, rows| {
                self.fill_along(axis, v, height, rows);
                clear_overflow(&mut rows[0], v, &mut kept);
            },
        );
        let (sums, cliff) = (mesh.sums(0), cliff(&mesh, kept));
        let within = if is_nested { mesh.sums(switches) } else { Default::default() };
        let error = sums.error + cliff + within.size + within.error;
        match self.mesh.insert(mesh).totals[0] {
            Err(Trouble::Undefined) => Err(Trouble::Undefined),
            Err(Trouble::Diverges) => Err(if self.diverges(range) { Trouble::Diverges } else { Trouble::Unsettled }),
            // The mass may well lie where rounding has left no value.
            _ if cliff > sums.size => Err(Trouble::Unsettled),
            total => {
                let own = Integral::of(Sums { mass: total.unwrap_or(sums.mass), error, ..sums }, height, noise);
                // Where its rounding is not known, it has a value but no error to speak of.
                let error = if rounding.is_some() { own.error } else { own.error + own.size };
                Ok(Integral { error, axis: Some(axis), peaks, ..own })
            }
        }
    }
}
