//! The numeric value of an `integral`, a `root` or an average over a design, for 64 values of its free names.

use itertools::Itertools;

use super::average::Average;
use super::integral::{Integrand, estimate_of, value_of};
use super::outward::Outward;
use super::program::{Machine, Program};
use crate::expr::{Binder, Expr, Name, Node, Values};
use crate::numeric::{Interval, LANES, Row, roots};

pub enum Bound {
    /// With the quick rules that apply.
    Integral(Box<Integrand>, Vec<Outward>),
    /// The ends, and the body with its slope. Their inputs are the free names, and then the bound variable.
    Root(Program, Program),
    Average(Average),
}

impl Bound {
    pub fn new(expr: &Expr, names: &[Name], known: &Values) -> Self {
        if let Node::Average(rows, body) = expr.node() {
            return Self::Average(Average::new(rows, body, names, known));
        }
        let Node::Bind(Binder::Root, variable, [body, ends @ ..]) = expr.node() else {
            return Self::Integral(Integrand::new(expr, names, known).into(), Outward::all(expr, names, known));
        };
        let compile = |outputs: &[Expr]| Program::of_names(&[names, &[*variable]].concat(), outputs, known);
        Self::Root(compile(ends), compile(&[body.clone(), body.diff(*variable)]))
    }

    /// The values with their errors, however large those are.
    pub fn estimates(&self, arguments: &[&Row]) -> [Row; 2] {
        if let Self::Integral(integrand, _) = self {
            return integrand.each(arguments, estimate_of);
        }
        let roots = self.values(arguments);
        [roots, Row(roots.map(|root| 1e-13 * root.abs()))]
    }

    /// Infinite where an integral diverges, and NaN where the value is not known.
    pub fn values(&self, arguments: &[&Row]) -> Row {
        match self {
            Self::Integral(integrand, outward) => {
                let by_rule =
                    |values: Row, rule: &Outward| mended(values, arguments, |arguments| rule.values(arguments));
                let quick = outward.iter().fold(Row::splat(f64::NAN), by_rule);
                mended(quick, arguments, |arguments| integrand.each(arguments, |integral| [value_of(integral)])[0])
            }
            Self::Average(average) => average.values(arguments),
            Self::Root(ends, body) => {
                let mut ends = ends.loaded(arguments);
                let (low, high) = (*ends.run().output(0), *ends.output(1));
                root(&mut body.loaded(arguments), arguments.len(), &low, &high)
            }
        }
    }

    /// A rough cost per lane, in additions.
    pub fn cost(&self) -> usize {
        match self {
            Self::Integral(_, rules) if let Some(first) = rules.first() => first.cost(),
            Self::Average(average) => average.cost(),
            _ => 50_000,
        }
    }
}

/// With the values of the `exact` function in place of NaN. It gets only those lanes, the last repeated.
fn mended(mut values: Row, arguments: &[&Row], exact: impl FnOnce(&[&Row]) -> Row) -> Row {
    let missing = (0..LANES).filter(|lane| values[*lane].is_nan()).collect_vec();
    if let Some(last) = missing.last() {
        let gather = |row: &&Row| Row::from_fn(|index| row[*missing.get(index).unwrap_or(last)]);
        let found = exact(&arguments.iter().map(gather).collect_vec().iter().collect_vec());
        missing.iter().zip(found.0).for_each(|(lane, value)| values[*lane] = value);
    }
    values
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
