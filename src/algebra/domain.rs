//! The ranges of names, and what interval arithmetic makes of an expression over them.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_2;

use rustc_hash::FxHashMap;

use crate::expr::{Binder, Expr, Func, Name, Node, Values};
use crate::numeric::Interval;
use crate::numeric::special::polygamma;

/// A name that is not listed may be any real number.
#[derive(Clone, Default)]
pub struct Domain {
    ranges: BTreeMap<Name, Interval>,
}

impl Domain {
    pub fn insert(&mut self, name: Name, range: Interval) {
        self.ranges.insert(name, range);
    }

    pub fn with(&self, name: Name, range: Interval) -> Self {
        let mut wider = self.clone();
        wider.insert(name, range);
        wider
    }

    /// The ranges of both, with those of `other` where they differ.
    pub fn joined(&self, other: &Self) -> Self {
        Self { ranges: self.ranges.clone().into_iter().chain(other.ranges.clone()).collect() }
    }

    /// With a variable that runs between two expressions.
    pub fn with_ends(&self, name: Name, low: &Expr, high: &Expr) -> Self {
        self.with(name, Interval::new(self.range(low).low, self.range(high).high))
    }

    /// An interval that holds every value of the expression.
    pub fn range(&self, expr: &Expr) -> Interval {
        self.enclose(expr, &mut FxHashMap::default())
    }

    /// 1 or −1 where the expression provably never takes the other sign.
    pub fn sign(&self, expr: &Expr) -> Option<i64> {
        let Interval { low, high } = self.range(expr);
        (low >= 0.0 && high > 0.0).then_some(1).or((high <= 0.0 && low < 0.0).then_some(-1))
    }

    pub fn is_positive(&self, expr: &Expr) -> bool {
        self.sign(expr).or_else(|| self.sign(&self.simplify(expr))) == Some(1)
    }

    /// Removes each `abs` and `sign` whose argument has a known sign, and changes nothing else.
    pub fn resolve_signs(&self, expr: &Expr) -> Expr {
        expr.resolve_signs(&|argument| self.sign(argument))
    }

    fn enclose(&self, expr: &Expr, seen: &mut FxHashMap<Expr, Interval>) -> Interval {
        if let Some(range) = seen.get(expr) {
            return *range;
        }
        let mut inner = |part: &Expr| self.enclose(part, seen);
        let range = match expr.node() {
            Node::Sym(name) if let Some(range) = self.ranges.get(name) => *range,
            Node::Num(_) | Node::Sym(_) => hull([expr.value(&Values::new())]),
            Node::Add(terms) => {
                terms.iter().map(inner).fold(hull([0.0]), |a, b| hull([a.low + b.low, a.high + b.high]))
            }
            Node::Mul(factors) => factors.iter().map(inner).fold(hull([1.0]), times),
            Node::Pow([base, exponent]) => match exponent.as_integer() {
                Some(power) => whole_power(inner(base), power as i32),
                None => call(Func::Exp, times(inner(exponent), call(Func::Log, inner(base)))),
            },
            Node::Call(func, argument) => call(*func, inner(argument)),
            Node::Bind(Binder::Root, _, [_, low, high]) => hull([inner(low).low, inner(high).high]),
            Node::Bind(Binder::Integral, variable, [body, low, high]) if inner(low).high <= inner(high).low => {
                times(Interval::POSITIVE, self.with_ends(*variable, low, high).range(body))
            }
            Node::Bind(..) | Node::Else(_) => Interval::LINE,
        };
        seen.insert(expr.clone(), range);
        range
    }
}

impl Expr {
    /// Removes each `abs` and `sign` for whose argument `sign_of` has an answer.
    pub fn resolve_signs(&self, sign_of: &dyn Fn(&Expr) -> Option<i64>) -> Expr {
        self.rewrite(&mut |part| match part.node() {
            Node::Call(Func::Abs, argument) => sign_of(argument).map(|sign| argument.resolve_signs(sign_of) * sign),
            Node::Call(Func::Sign, argument) => sign_of(argument).map(Expr::int),
            _ => None,
        })
    }
}

fn hull<const N: usize>(values: [f64; N]) -> Interval {
    if values.iter().any(|value| value.is_nan()) {
        return Interval::LINE;
    }
    Interval::new(
        values.into_iter().fold(f64::INFINITY, f64::min),
        values.into_iter().fold(f64::NEG_INFINITY, f64::max),
    )
}

fn times(a: Interval, b: Interval) -> Interval {
    let product = |x: f64, y: f64| if x == 0.0 || y == 0.0 { 0.0 } else { x * y };
    hull([product(a.low, b.low), product(a.low, b.high), product(a.high, b.low), product(a.high, b.high)])
}

fn whole_power(base: Interval, power: i32) -> Interval {
    let base = if power % 2 == 0 { call(Func::Abs, base) } else { base };
    // An end at 0 is approached from inside.
    let (low, high) = (base.low + 0.0, if base.high == 0.0 { -0.0 } else { base.high });
    if power < 0 && base.contains(0.0) { Interval::LINE } else { hull([low.powi(power), high.powi(power)]) }
}

fn call(func: Func, x: Interval) -> Interval {
    let monotone = |f: &dyn Fn(f64) -> f64| hull([f(x.low), f(x.high)]);
    match func {
        Func::Exp => monotone(&f64::exp),
        Func::Log => monotone(&|x| x.max(0.0).ln()),
        Func::Abs if x.contains(0.0) => hull([0.0, -x.low, x.high]),
        Func::Abs => monotone(&f64::abs),
        Func::Sin if x.low >= 0.0 && x.high <= 2.0 * FRAC_PI_2 => Interval::UNIT,
        Func::Cos if x.low >= -FRAC_PI_2 && x.high <= FRAC_PI_2 => Interval::UNIT,
        Func::Sign | Func::Sin | Func::Cos => Interval::new(-1.0, 1.0),
        Func::Tan if x.low >= 0.0 && x.high <= FRAC_PI_2 => Interval::new(x.low.tan(), f64::INFINITY),
        Func::Atan => monotone(&f64::atan),
        Func::Sinh => monotone(&f64::sinh),
        Func::Cosh => Interval::new(1.0, f64::INFINITY),
        Func::Tanh => monotone(&f64::tanh),
        Func::Atanh => monotone(&|x| x.clamp(-1.0, 1.0).atanh()),
        Func::Erf => monotone(&libm::erf),
        Func::Gamma if x.low >= 0.0 => Interval::POSITIVE,
        Func::Polygamma(0) if x.low > 0.0 => Interval::new(polygamma(0, x.low), f64::INFINITY),
        Func::Polygamma(order @ 1..) if x.low >= 0.0 => {
            times(Interval::POSITIVE, hull([if order % 2 == 1 { 1.0 } else { -1.0 }]))
        }
        Func::Mean => x,
        Func::Sd | Func::Bend | Func::Erfc => Interval::POSITIVE,
        Func::Tan | Func::Gamma | Func::Lgamma | Func::Polygamma(_) => Interval::LINE,
    }
}
