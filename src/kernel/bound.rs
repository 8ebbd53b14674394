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
    /// The factor of an integrand that holds further integrals.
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
        let (weight, rest) = closed.split_factors(may_overflow);
        let signs = weight
            .factors()
            .iter()
            .map(Expr::base_and_exponent)
            .filter(|(_, power)| power.as_integer().is_some_and(|power| power.abs() > 1));
        let rest = rest * signs.map(|(base, power)| base.call(Func::Sign).pow(power)).product::<Expr>();
        let kinks = body.kinks(*variable).into_iter().filter(Expr::is_closed_form);
        let outputs: Vec<Expr> = [weight.log_abs(), rest].into_iter().chain(kinks).collect();
        Self {
            binder: *binder,
            ends: compile(ends),
            body: compile(&outputs),
            nested: (!nested.is_one()).then(|| compile(&[nested])),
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
            values[lane] = match self.binder {
                Binder::Tail { end } if integrand.falls_at(Interval::new(low[lane], end.value()), high[lane]) => {
                    -integrand.integral(high[lane], end.value())
                }
                _ => integrand.integral(low[lane], high[lane]),
            };
        }
        values
    }
}

fn may_overflow(factor: &Expr) -> bool {
    match factor.node() {
        Node::Call(func, _) => matches!(func, Func::Exp | Func::Gamma),
        Node::Pow([base, power]) => power.as_integer().is_none_or(|power| power.abs() > 8) || may_overflow(base),
        _ => false,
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

struct Integrand {
    body: Machine,
    nested: Option<Machine>,
    variable: usize,
}

impl Integrand {
    /// Whether the weight falls at `x`, so that the upper tail is the smaller.
    fn falls_at(&mut self, range: Interval, x: f64) -> bool {
        let t = range.to_line(x);
        let (points, slope) = range.points(&Row::padded(&[t, t + 1e-6 * (1.0 + t.abs())]));
        self.body.set(self.variable, &points);
        let weight = self.body.run().output(0);
        weight[1] + slope[1].ln() < weight[0] + slope[0].ln()
    }

    fn integral(&mut self, low: f64, high: f64) -> f64 {
        if low > high {
            return -self.integral(high, low);
        } else if low == high || low.is_nan() || high.is_nan() {
            return high - low;
        }
        let (body, variable, mut vanishes) = (&mut self.body, self.variable, false);
        let survey =
            Survey::of_density(Axis { range: Interval::new(low, high), centre: 0.0, scale: 1.0 }, &[], &mut |x| {
                body.set(variable, x);
                let sizes = log_row(&Row(body.run().output(1).map(f64::abs)));
                let heights = Row::from_fn(|lane| body.output(0)[lane] + sizes[lane]);
                vanishes |= heights.contains(&f64::NEG_INFINITY);
                heights
            });
        let Some(Survey { axis, breaks, height, .. }) = survey else { return if vanishes { 0.0 } else { f64::NAN } };
        let switches = body.outputs().count() - 2;
        let tolerance = tolerance::INTEGRAL.max(8.0 * axis.resolution());
        let mesh = Quadrature { outputs: 1, switches, tolerance, floor: 0.0, limits: axis.limits() }.integrate(
            &breaks,
            &mut |v, rows| {
                let (x, slope) = axis.points(v);
                body.set(variable, &x);
                body.run();
                let weight = exp_row(&Row::from_fn(|lane| body.output(0)[lane] - height));
                rows.iter_mut().zip(body.outputs().skip(1)).for_each(|(row, output)| *row = *output);
                rows[0].update(|lane, rest| if weight[lane] == 0.0 { 0.0 } else { rest * weight[lane] * slope[lane] });
                if let Some(nested) = &mut self.nested {
                    nested.set(variable, &x);
                    let factor = nested.run().output(0);
                    rows[0].update(|lane, value| if value == 0.0 { 0.0 } else { value * factor[lane] });
                }
                // Far out, 0/0 is underflow.
                rows[0].update(|lane, value| if value.is_nan() && v[lane].abs() > 3.0 { 0.0 } else { value });
            },
        );
        match mesh.totals[0] {
            Ok(total) => total * height.exp(),
            Err(Trouble::Diverges) => f64::INFINITY,
            // Only rounding noise is both this small and this rough.
            Err(Trouble::Unsettled) if height < -30.0 => 0.0,
            Err(_) => f64::NAN,
        }
    }
}
