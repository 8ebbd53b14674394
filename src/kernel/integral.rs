//! The value of an `integral` or a `sum`, with its error.

use itertools::Itertools;

use super::abreast::{Abreast, Totals};
use super::nested::Nested;
use super::program::{Machine, Program};
use super::{Bounds, Landmarks};
use crate::expr::{Binder, Expr, Func, Name, Node, Values};
use crate::numeric::chebyshev::{POINTS, RULE};
use crate::numeric::lanes::{exp_row, log_row};
use crate::numeric::{
    Axis, Interval, LANES, Mesh, Quadrature, Row, Sums, Survey, Trouble, on_line, tolerance, trapezoid,
};

/// The costs of integrals within integrals multiply, so each gets about this many panels at most.
const NESTED_PANELS: usize = 100;
/// From this many integrals on, they are taken abreast.
const ENOUGH_ABREAST: usize = 12;
/// The most terms of a sum.
const MAX_COUNTS: usize = 1 << 20;

/// The programs' inputs are the free names, and then the bound variable.
pub struct Integrand {
    binder: Binder,
    /// The body and the ends, in the distance from an end where that keeps more digits.
    pub parts: [Expr; 3],
    ends: Program,
    /// The closed-form factor's scale and rest, and the kinks.
    body: Program,
    /// The other factor, and the kinks that hold integrals.
    nested: Option<Nested>,
    landmarks: Landmarks,
    /// Whether the closed-form factor has a single bump, and this is no tail.
    has_one_bump: bool,
    /// For a tail: the other one, where it is better taken in the distance from a singular end.
    upper: Option<Box<Integrand>>,
    /// Of the closed-form factor's scale and rest.
    bounds: [Bounds; 2],
}

/// `mass` and `error` are in units of exp(`height`).
#[derive(Clone)]
pub struct Integral {
    pub mass: f64,
    pub error: f64,
    /// The integral of the absolute value.
    size: f64,
    pub height: f64,
    /// Whether the error is small, or no more than the integrand's own rounding.
    is_settled: bool,
    /// Laid over the highest peak. None if the integrand is 0 throughout.
    pub axis: Option<Axis>,
    /// Every peak's place.
    pub peaks: Vec<f64>,
}

impl Integral {
    const ZERO: Self =
        Self { mass: 0.0, error: 0.0, size: 0.0, height: 0.0, is_settled: true, axis: None, peaks: Vec::new() };

    /// `noise` is the share of the integrand that is rounding.
    fn of(Sums { mass, size, error }: Sums, height: f64, noise: f64) -> Self {
        let error = error + (1e-15 + noise) * size;
        Self {
            mass,
            // An estimate that leaves few digits is itself not to be trusted.
            error: if error < 1e-3 * size { error } else { error + size },
            is_settled: error <= (tolerance::STALLED + 30.0 * noise) * size,
            size,
            height,
            ..Self::ZERO
        }
    }

    fn in_full(&self, part: f64) -> f64 {
        (part.abs().ln() + self.height).exp().copysign(part)
    }

    fn negated(self) -> Self {
        Self { mass: -self.mass, ..self }
    }
}

/// The value and its error. What cannot be told from 0 is 0, or an outer integral would chase the noise.
pub fn estimate_of(integral: &Result<Integral, Trouble>) -> [f64; 2] {
    match integral {
        Ok(own) if own.mass.abs() > own.error => [own.mass, own.error].map(|part| own.in_full(part)),
        Ok(own) => [0.0, own.in_full(own.error + own.mass.abs())],
        Err(Trouble::Diverges) => [f64::INFINITY, 0.0],
        Err(_) => [f64::NAN; 2],
    }
}

/// The value alone, where quadrature has settled it.
pub fn value_of(integral: &Result<Integral, Trouble>) -> f64 {
    match integral {
        Ok(own) if own.is_settled => own.in_full(own.mass),
        Err(Trouble::Diverges) => f64::INFINITY,
        _ => f64::NAN,
    }
}

/// Whether a logarithm or a power of a polynomial may blow up at an end that floating point cannot come close to.
fn is_singular_at(body: &Expr, x: Name, end: &Expr) -> bool {
    let base = |part: &Expr| match part.node() {
        Node::Pow([base, power]) if power.as_integer().is_none_or(|power| power < 0) => Some(base.clone()),
        _ => part.argument_of(Func::Log).cloned(),
    };
    let vanishes = |base: Expr| base.has(x) && base.with(x, end).is_zero() && base.coefficients(x, 8).is_some();
    !end.is_zero()
        && !end.is_infinite()
        && body.is_closed_form()
        && !body.find(|part| base(part).is_some_and(vanishes)).is_empty()
}

/// The same integral in the distance from its ends, if it is singular at one.
fn from_singular_ends(body: &Expr, x: Name, [low, high]: [&Expr; 2]) -> Option<[Expr; 3]> {
    (is_singular_at(body, x, low) || is_singular_at(body, x, high)).then_some(())?;
    let ends = [(low, 1), (high, -1)].into_iter().filter(|(end, _)| !end.is_infinite());
    let reach = if low.is_infinite() || high.is_infinite() { Expr::infinity() } else { (high - low) / 2 };
    Some([ends.map(|(end, direction)| body.by_distance(x, end, direction)).sum(), 0.into(), reach])
}

impl Integrand {
    pub fn new(expr: &Expr, names: &[Name], known: &Values) -> Self {
        let Node::Bind(binder, variable, parts @ [body, low, high]) = expr.node() else {
            unreachable!("only a binder binds")
        };
        let compile = |outputs: &[Expr]| Program::of_names(&[names, &[*variable]].concat(), outputs, known);
        let reach = |end: &Expr| Bounds::new(end, names, known).over(&vec![Interval::LINE; names.len()]);
        let moved = (*binder == Binder::Integral && reach(&(high - low)).low >= 0.0)
            .then(|| from_singular_ends(body, *variable, [low, high]));
        let parts @ [body, ends @ ..] = &moved.flatten().unwrap_or_else(|| parts.clone());
        let range = match binder {
            Binder::Tail { end } => Interval::new(reach(low).low, end.value()),
            _ => reach(&ends[0]).hull(reach(&ends[1])),
        };
        let (closed, inner) = body.split_factors(Expr::is_closed_form);
        let (kinks, inner_kinks): (Vec<Expr>, Vec<Expr>) =
            body.kinks(*variable).into_iter().partition(Expr::is_closed_form);
        let logs = closed.in_logs();
        let upper =
            matches!(binder, Binder::Tail { .. }).then(|| Expr::decimal(range.high)).filter(|_| range.high.is_finite());
        let upper = upper.filter(|end| is_singular_at(body, *variable, end)).map(|end| {
            Box::new(Self::new(
                &body.by_distance(*variable, &end, -1).integral(*variable, &0.into(), &(end - high)),
                names,
                known,
            ))
        });
        Self {
            binder: *binder,
            parts: parts.clone(),
            ends: compile(ends),
            body: compile(&[vec![logs.scale.clone(), logs.rest.clone()], kinks].concat()),
            nested: (!inner.is_one()).then(|| {
                Nested::new(&[vec![inner], inner_kinks].concat(), &[names, &[*variable]].concat(), range, known)
            }),
            landmarks: Landmarks::new(&closed, *variable, names, known, range),
            has_one_bump: *binder == Binder::Integral && closed.bumps(*variable).len() <= 1,
            upper,
            bounds: [logs.scale, logs.rest].map(|part| Bounds::new(&part, &[names, &[*variable]].concat(), known)),
        }
    }

    /// The closed-form factor's rounding on both sides of the peak, as a share of its size. None where bounds overflow.
    fn noise(&self, arguments: &[f64], axis: Axis, height: f64) -> Option<f64> {
        let [below, above] = [-0.41, 0.37].map(|v| {
            let (x, slope) = axis.point(v);
            let sides: Vec<Interval> = arguments.iter().chain([&x]).map(|x| Interval::at(*x)).collect();
            let [scale, rest] = self.bounds.each_ref().map(|bounds| bounds.over(&sides));
            let [doubt, size] = [rest.width(), rest.abs().high]
                .map(|part| (scale.high + (slope / axis.scale).ln() + part.ln() - height).exp());
            (doubt + size * scale.width(), size)
        });
        // The peak's own height is 1, in case both points miss it.
        Some((below.0 + above.0) / (below.1 + above.1).max(0.1))
            .filter(|share| share.is_finite())
            .map(|share| share.min(2.0))
    }

    fn start(&self) -> Run<'_> {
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
        }
    }

    /// Where there are no free names.
    pub fn integral(&self) -> Result<Integral, Trouble> {
        self.start().at(Vec::new())
    }

    /// The same, with the panels that gave it.
    pub fn on_mesh(&self) -> Option<(Integral, Mesh)> {
        let mut run = Run { keeps_mesh: true, ..self.start() };
        run.at(Vec::new()).ok().zip(run.mesh)
    }

    /// What `read` makes of the integral in each lane.
    pub fn each<const N: usize>(
        &self,
        arguments: &[&Row],
        read: fn(&Result<Integral, Trouble>) -> [f64; N],
    ) -> [Row; N] {
        let is_fresh =
            |lane: &usize| *lane == 0 || arguments.iter().any(|row| row[*lane].to_bits() != row[lane - 1].to_bits());
        let (mut run, mut found) = (self.start(), [None; LANES]);
        let mut open = (0..LANES).filter(is_fresh).collect_vec();
        let mut tries = if self.binder == Binder::Integral && run.switches() == 0 { 3 } else { 0 };
        while !open.is_empty() {
            let lane = open.remove(open.len() / 2);
            let own = run.at(arguments.iter().map(|row| row[lane]).collect());
            found[lane] = Some(read(&own));
            if let Ok(Integral { axis: Some(axis), is_settled: true, .. }) = own
                && tries > 0
                && open.len() >= ENOUGH_ABREAST
            {
                let served = run.abreast(arguments, &open, axis);
                tries = if served.len() < ENOUGH_ABREAST { 0 } else { tries - 1 };
                served.into_iter().for_each(|(lane, own)| found[lane] = Some(read(&Ok(own))));
                open.retain(|lane| found[*lane].is_none());
            }
        }
        (1..LANES).for_each(|lane| found[lane] = found[lane].or(found[lane - 1]));
        std::array::from_fn(|part| Row(found.map(|own| own.expect("the first lane is fresh")[part])))
    }
}

/// Far in a tail, what is not finite comes from overflow or rounding, and is left out.
/// `kept` narrows to the stretch that has no such place.
fn clear_overflow(values: &mut Row, v: &Row, kept: &mut Interval) {
    for (value, v) in values.iter_mut().zip(v.0).filter(|(value, v)| !value.is_finite() && v.abs() > 1.5) {
        *value = 0.0;
        *kept =
            if v < 0.0 { Interval::new(kept.low.max(v), kept.high) } else { Interval::new(kept.low, kept.high.min(v)) };
    }
}

/// The last values before what was left out, which stand for what that loses.
fn cliff(mesh: &Mesh, kept: Interval) -> f64 {
    let nodes = mesh.panels.iter().flat_map(|panel| {
        let place = |u: f64| panel.low + (panel.high - panel.low) * (u + 1.0) / 2.0;
        RULE.nodes.map(place).into_iter().zip(panel.rows[0].0)
    });
    let mut inside = nodes.filter(|(v, value)| kept.contains(*v) && *value != 0.0);
    let ends = [(kept.low, inside.next()), (kept.high, inside.next_back())];
    // A value farther off has fallen to 0 by itself.
    ends.into_iter()
        .filter_map(|(end, node)| node.filter(|(v, _)| (end - v).abs() < 0.1))
        .map(|(_, value)| value.abs())
        .sum()
}

/// An integrand with its working memory, at one value of each free name.
struct Run<'a> {
    integrand: &'a Integrand,
    ends: Machine,
    body: Machine,
    nested: Option<Machine>,
    arguments: Vec<f64>,
    landmarks: Landmarks,
    /// The latest.
    mesh: Option<Mesh>,
    keeps_mesh: bool,
}

impl Run<'_> {
    fn at(&mut self, arguments: Vec<f64>) -> Result<Integral, Trouble> {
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
    fn abreast(&mut self, arguments: &[&Row], lanes: &[usize], axis: Axis) -> Vec<(usize, Integral)> {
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
            // The lanes are neighbours, so the rounding of a few is that at their two ends.
            let mut noises = Row::splat(f64::NAN);
            for group in lanes.chunks(POINTS) {
                let noise = |lane: usize| self.integrand.noise(&values(lane), own_axis(lane), heights[lane]);
                let worst = noise(group[0]).zip(noise(group[group.len() - 1])).map(|(a, b)| a.max(b));
                group.iter().for_each(|lane| noises[*lane] = worst.filter(|own| *own < 1e-4).unwrap_or(f64::NAN));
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
    fn switches(&self) -> usize {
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

    /// By a trapezoid rule, which needs far fewer values of a nested factor than a mesh does.
    fn evenly(&mut self, axis: Axis, height: f64, tolerance: f64) -> Result<Sums, f64> {
        trapezoid(axis.limits(), tolerance, &mut |v| {
            let ((x, slope), mut rows) = (axis.points(v), [Row::ZERO; 2]);
            self.fill(&x, &slope, height, &mut rows);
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
                let (x, slope) = axis.points(v);
                self.fill(&x, &slope, height, rows);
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
