//! The numeric value of an `integral` or a `root`.

use super::program::{Machine, Program};
use crate::expr::{Binder, Expr, Func, Name, Node, Values};
use crate::numeric::lanes::{exp_row, log_row};
use crate::numeric::{Axis, Interval, LANES, Quadrature, Row, Survey, Trouble, roots, tolerance};

/// The programs' inputs are the free names, and then the bound variable.
pub struct Bound {
    binder: Binder,
    ends: Program,
    /// For an integral: a log weight, the closed-form factor beside it, and the kinks. For a root: the body and its slope.
    body: Program,
    /// The factor of an integrand that holds further integrals, and the kinks that do.
    nested: Option<Program>,
}

impl Bound {
    pub fn new(expr: &Expr, names: &[Name], known: &Values) -> Self {
        let Node::Bind(binder, variable, [body, ends @ ..]) = expr.node() else { unreachable!("only a binder binds") };
        let inputs = [names, &[*variable]].concat();
        let compile = |outputs: &[Expr]| Program::of_names(&inputs, outputs, known);
        if *binder == Binder::Root {
            return Self {
                binder: *binder,
                ends: compile(ends),
                body: compile(&[body.clone(), body.diff(*variable)]),
                nested: None,
            };
        }
        let (closed, nested) = body.split_factors(Expr::is_closed_form);
        let (weight, rest) = closed.split_factors(Expr::may_overflow);
        let signs = weight
            .factors()
            .iter()
            .map(Expr::base_and_exponent)
            .filter(|(_, power)| power.as_integer().is_some_and(|power| power.abs() > 1));
        let rest = rest * signs.map(|(base, power)| base.call(Func::Sign).pow(power)).product::<Expr>();
        let (kinks, nested_kinks): (Vec<Expr>, Vec<Expr>) =
            body.kinks(*variable).into_iter().partition(Expr::is_closed_form);
        let outputs: Vec<Expr> = [weight.log_abs(), rest].into_iter().chain(kinks).collect();
        Self {
            binder: *binder,
            ends: compile(ends),
            body: compile(&outputs),
            nested: (!nested.is_one()).then(|| compile(&[vec![nested], nested_kinks].concat())),
        }
    }

    pub fn value(&self, arguments: &[f64]) -> f64 {
        let rows: Vec<Row> = arguments.iter().map(|value| Row::splat(*value)).collect();
        self.values(&rows.iter().collect::<Vec<_>>())[0]
    }

    pub fn values(&self, arguments: &[&Row]) -> Row {
        let load = |program: &Program| {
            let mut machine = program.machine();
            arguments.iter().enumerate().for_each(|(index, row)| machine.set(index, *row));
            machine
        };
        let mut ends = load(&self.ends);
        let (low, high) = (*ends.run().output(0), *ends.output(1));
        if self.binder == Binder::Root {
            return root(&mut load(&self.body), arguments.len(), &low, &high);
        }
        let mut integrand = Integrand {
            body: self.body.machine(),
            nested: self.nested.as_ref().map(Program::machine),
            variable: arguments.len(),
        };
        let mut values = Row::ZERO;
        for lane in 0..LANES {
            if lane > 0 && arguments.iter().all(|row| row[lane].to_bits() == row[lane - 1].to_bits()) {
                values[lane] = values[lane - 1];
                continue;
            }
            for machine in std::iter::once(&mut integrand.body).chain(&mut integrand.nested) {
                arguments.iter().enumerate().for_each(|(index, row)| machine.set(index, &row[lane]));
            }
            let (low, high) = (low[lane], high[lane]);
            values[lane] = match self.binder {
                Binder::Tail { end } => integrand.better_tail(Interval::new(low, end.value()), high),
                _ => integrand.integral(low, high),
            };
        }
        values
    }
}

fn root(body: &mut Machine, variable: usize, low: &Row, high: &Row) -> Row {
    let place = |t: &Row| -> (Row, Row) {
        if low.iter().all(|end| *end == low[0]) && high.iter().all(|end| *end == high[0]) {
            return Interval::new(low[0], high[0]).points(t);
        }
        let point = |lane: usize| Interval::new(low[lane], high[lane]).point(t[lane]);
        (Row::from_fn(|lane| point(lane).0), Row::from_fn(|lane| point(lane).1))
    };
    let mut at = |t: &Row| {
        let (x, stretch) = place(t);
        body.set(variable, &x);
        [*body.run().output(0), Row::from_fn(|lane| body.output(1)[lane] * stretch[lane])]
    };
    let start = Row::splat(0.1);
    let slope = at(&start)[1];
    let found = roots::rising(&start, &Row::splat(1.0), 1e-13, |t| {
        at(t).map(|row| Row::from_fn(|lane| row[lane] * slope[lane].signum()))
    });
    place(&Row::from_fn(|lane| if found[lane].is_finite() { found[lane] } else { f64::NAN })).0
}

/// Far in a tail, what is not finite comes from overflow or rounding, and is set to 0.
/// Returns the largest value right beside such a place. If that is not negligible, the integral diverges.
fn clear_overflow(values: &mut Row, v: &Row) -> f64 {
    let is_lost = |lane: usize| !values[lane].is_finite() && v[lane].abs() > 1.5;
    if values.iter().sum::<f64>().is_finite() {
        return 0.0;
    }
    let edges = (1..LANES).filter(|lane| is_lost(lane - 1) != is_lost(*lane) && (v[*lane] - v[lane - 1]).abs() < 1e-3);
    let cliff = edges.map(|lane| values[if is_lost(lane) { lane - 1 } else { lane }].abs()).fold(0.0, f64::max);
    *values = Row::from_fn(|lane| if is_lost(lane) { 0.0 } else { values[lane] });
    cliff
}

struct Integrand {
    body: Machine,
    nested: Option<Machine>,
    variable: usize,
}

impl Integrand {
    /// The integral up to `x` of a body that integrates to 0 over the range, from the tail that cancels less.
    fn better_tail(&mut self, range: Interval, x: f64) -> f64 {
        let t = range.to_line(x);
        let step = 1e-6 * (1.0 + t.abs());
        let (points, stretch) = range.points(&Row::padded(&[t, t + step]));
        self.body.set(self.variable, &points);
        let weight = self.body.run().output(0);
        let rise = (weight[1] - weight[0] + (stretch[1] / stretch[0]).ln()) / step;
        // A weight that rises slowly from 0 has most of its mass below, past what floating point can reach.
        let upper_first = rise < if range.low == 0.0 && x < 0.5 { 0.1 } else { 0.0 };
        let tail = |upper: bool| if upper { -self.integral(x, range.high) } else { self.integral(range.low, x) };
        [upper_first, !upper_first].into_iter().map(tail).find(|value| value.is_finite()).unwrap_or(f64::NAN)
    }

    /// The logarithm of the integrand's size, with or without its nested factor.
    fn heights(&mut self, x: &Row, with_nested: bool) -> Row {
        self.body.set(self.variable, x);
        let mut heights = *self.body.run().output(0);
        let mut include = |factor: &Row| {
            let sizes = log_row(&Row(factor.map(f64::abs)));
            heights.update(|lane, height| height + sizes[lane]);
        };
        include(self.body.output(1));
        if let Some(nested) = self.nested.as_mut().filter(|_| with_nested) {
            nested.set(self.variable, x);
            include(nested.run().output(0));
        }
        heights
    }

    /// The integrand over e^`height` in the first row, and its kinks in the others.
    fn fill(&mut self, x: &Row, height: f64, rows: &mut [Row]) {
        let mut logs = self.heights(x, false);
        logs.update(|_, log| log - height);
        rows.iter_mut().zip(self.body.outputs().skip(1)).for_each(|(row, output)| *row = *output);
        if let Some(nested) = &mut self.nested {
            // A lane with no weight repeats the one before, which costs nothing.
            let mut last = x[0];
            nested.input(self.variable).set(|lane| {
                last = if logs[lane] < -300.0 { last } else { x[lane] };
                last
            });
            let factor = nested.run().output(0);
            let sizes = log_row(&Row(factor.map(f64::abs)));
            logs.update(|lane, log| if log < -300.0 { f64::NEG_INFINITY } else { log + sizes[lane] });
            rows[0].update(|lane, rest| rest * 1f64.copysign(factor[lane]));
            rows[self.body.outputs().count() - 1..]
                .iter_mut()
                .zip(nested.outputs().skip(1))
                .for_each(|(row, kink)| *row = *kink);
        }
        let sizes = exp_row(&logs);
        rows[0].update(|lane, signed| sizes[lane].copysign(signed));
    }

    fn integral(&mut self, low: f64, high: f64) -> f64 {
        if low > high {
            return -self.integral(high, low);
        } else if low == high || low.is_nan() || high.is_nan() {
            return high - low;
        }
        let (guess, mut vanishes) = (Axis { range: Interval::new(low, high), centre: 0.0, scale: 1.0 }, false);
        let is_nested = self.nested.is_some();
        let mut survey = |with_nested: bool| {
            Survey::of_density(guess, &[], &mut |x| {
                let heights = self.heights(x, with_nested);
                vanishes |= heights.contains(&f64::NEG_INFINITY);
                heights
            })
        };
        // The costly factor is surveyed too only if the rest does not die away by itself.
        let found =
            survey(false).filter(|found| !is_nested || !found.is_open).or_else(|| is_nested.then(|| survey(true))?);
        let Some(Survey { axis, breaks, height, .. }) = found else { return if vanishes { 0.0 } else { f64::NAN } };
        let switches =
            self.body.outputs().count() - 2 + self.nested.as_ref().map_or(0, |nested| nested.outputs().count() - 1);
        let (tolerance, mut cliff) = (tolerance::INTEGRAL.max(8.0 * axis.resolution()), 0.0);
        let mesh = Quadrature { outputs: 1, switches, tolerance, floor: 0.0, limits: axis.limits() }.integrate(
            &breaks,
            &mut |v, rows| {
                let (x, slope) = axis.points(v);
                self.fill(&x, height, rows);
                rows[0].update(|lane, value| value * slope[lane]);
                cliff = clear_overflow(&mut rows[0], v).max(cliff);
            },
        );
        match mesh.totals[0] {
            Ok(_) if cliff > 1e-7 * mesh.size(0) => f64::INFINITY,
            Ok(total) => total * height.exp(),
            Err(Trouble::Diverges) => f64::INFINITY,
            // Only rounding noise is both this small and this rough.
            Err(Trouble::Unsettled) if height + mesh.size(0).ln() < -28.0 => 0.0,
            Err(_) => f64::NAN,
        }
    }
}
