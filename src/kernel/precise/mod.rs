//! Evaluation with many digits, for the formulas that cancel in floating point.

mod average;
mod ball;
mod functions;

use itertools::Itertools;
use rustc_hash::FxHashMap;

pub use ball::Ball;

use super::average::Group;
use super::{Bounds, Evaluator};
use crate::expr::{Binder, Expr, Name, Node};
use crate::numeric::Interval;

/// An integral is taken to this many bits, on at most this many points a piece.
const INTEGRAL_BITS: f64 = 84.0;
const MAX_POINTS: usize = 3000;
const MAX_PIECES: usize = 12;

pub struct Precise<'a> {
    plain: &'a mut Evaluator,
    bits: usize,
    /// Whether integrals are taken anew, which is slow. Otherwise they keep their plain values and errors.
    integrates: bool,
    seen: FxHashMap<Expr, Ball>,
    /// Inside an integral: its variable, and the parts that hold it.
    inside: Option<(Name, FxHashMap<Expr, Ball>)>,
}

impl<'a> Precise<'a> {
    pub fn new(plain: &'a mut Evaluator, bits: usize, integrates: bool) -> Self {
        Self { plain, bits, integrates, seen: FxHashMap::default(), inside: None }
    }

    fn memory(&mut self, expr: &Expr) -> &mut FxHashMap<Expr, Ball> {
        match &mut self.inside {
            Some((variable, parts)) if expr.has(*variable) => parts,
            _ => &mut self.seen,
        }
    }

    pub fn value(&mut self, expr: &Expr) -> Ball {
        if let Some(known) = self.memory(expr).get(expr) {
            return known.clone();
        }
        let bits = self.bits;
        let mut inner = |part: &Expr| self.value(part);
        let value = match expr.node() {
            Node::Num(number) => Ball::whole(number.numer(), bits) / Ball::whole(number.denom(), bits),
            Node::Sym(name) if *name == "pi" => Ball::pi(bits),
            Node::Sym(_) => Ball::new(self.plain.value(expr), bits),
            Node::Add(terms) => terms.iter().map(inner).reduce(|a, b| a + b).expect("a sum has terms"),
            Node::Mul(factors) => factors.iter().map(inner).reduce(|a, b| a * b).expect("a product has factors"),
            Node::Pow([base, exponent]) => inner(base).pow(&inner(exponent)),
            Node::Call(func, argument) => functions::apply(*func, &inner(argument)),
            Node::Max([first, second]) => (inner(first) + inner(second) + (inner(first) - inner(second)).abs()) / 2.0,
            Node::Else([first, second]) => Some(inner(first)).filter(Ball::is_defined).unwrap_or_else(|| inner(second)),
            Node::Average(..) if let Some(sum) = expr.as_sum() => inner(&sum),
            Node::Average(..) => self.averages(&Group::of(expr)).remove(0),
            Node::Bind(..) => {
                let plain = self.as_found(expr);
                let anew = (self.integrates && plain.is_defined()).then(|| self.integral(expr)).flatten();
                anew.filter(|anew| anew.radius < plain.radius).unwrap_or(plain)
            }
        };
        self.memory(expr).insert(expr.clone(), value.clone());
        value
    }

    fn as_found(&mut self, expr: &Expr) -> Ball {
        let (value, error, scale) = self.plain.found(expr);
        Ball::new(value, self.bits).widened(error.log2()) * Ball::new(scale, self.bits).exp()
    }

    /// Piece by piece between the peaks and the kinks, so that each has its features at its ends.
    fn integral(&mut self, expr: &Expr) -> Option<Ball> {
        let Node::Bind(Binder::Integral, x, _) = expr.node() else { return None };
        let (parts, Ok(integral)) = self.plain.integral(expr) else { return None };
        let ([body, low, high], peaks, width) = (&parts.clone(), integral.peaks.clone(), integral.axis?.point(0.0).1);
        let range = Interval::new(self.plain.value(low), self.plain.value(high));
        let kinks = body
            .kinks(*x)
            .into_iter()
            .flat_map(|kink| Bounds::new(&kink, &[*x], self.plain.values()).zeros(&[], range));
        let cuts = kinks.chain(peaks).filter(|cut| range.contains(*cut));
        let cuts = cuts.sorted_by(f64::total_cmp).dedup().map(|cut| Ball::new(cut, self.bits)).collect_vec();
        if !body.is_closed_form() || cuts.is_empty() || cuts.len() >= MAX_PIECES {
            return None;
        }
        let [low, high] = [low, high].map(|end| (!end.is_infinite()).then(|| self.value(end)));
        let ends = [low].into_iter().chain(cuts.into_iter().map(Some)).chain([high]);
        let body = body.overflow_free();
        let piece = |(low, high): (Option<Ball>, Option<Ball>)| {
            let place = |t: Ball| match (&low, &high) {
                (Some(low), Some(high)) => {
                    let (odds, length) = (t.exp(), high - low);
                    let gap = &length * &odds / (&odds + 1.0);
                    (low + &gap, gap / (odds + 1.0))
                }
                (Some(end), None) | (None, Some(end)) => {
                    let gap = t.exp() * width;
                    (if low.is_some() { end + &gap } else { end - &gap }, gap)
                }
                (None, None) => unreachable!("there is a cut"),
            };
            double_exponential(self.bits, |t| {
                let (point, slope) = place(t);
                self.inside = Some((*x, [(Expr::sym(*x), point)].into_iter().collect()));
                self.value(&body) * slope
            })
        };
        let total = ends.tuple_windows().map(piece).reduce(|a, b| Some(a? + b?));
        self.inside = None;
        total?
    }
}

/// The integral over the line, by the trapezoid rule in asinh. Its error is the change that the last halving made.
fn double_exponential(bits: usize, mut f: impl FnMut(Ball) -> Ball) -> Option<Ball> {
    let mut term = |v: f64| {
        let up = Ball::new(v, bits).exp();
        f(&up - up.recip()) * (&up + up.recip())
    };
    let (mut step, mut sum, mut ends) = (0.125, term(0.0), [0i32; 2]);
    let mut largest = sum.reach();
    for (end, direction) in ends.iter_mut().zip([-1, 1]) {
        loop {
            *end += direction;
            let next = term(f64::from(*end) * step);
            if !next.reach().is_finite() && next.radius > 0.0 || !next.is_defined() || end.abs() > 80 {
                return None;
            }
            (sum, largest) = (sum + &next, largest.max(next.reach()));
            if next.reach() <= largest - INTEGRAL_BITS - 10.0 && end.abs() >= 24 {
                sum = sum.widened(next.reach());
                break;
            }
        }
    }
    loop {
        let before = &sum * step;
        (step, ends) = (step / 2.0, ends.map(|end: i32| 2 * end));
        sum = (ends[0] + 1..ends[1]).step_by(2).fold(sum, |sum, index| sum + term(f64::from(index) * step));
        let change = (&sum * step - before).size();
        if change < largest - INTEGRAL_BITS || 2 * (ends[1] - ends[0]) as usize > MAX_POINTS {
            return Some((sum * step).widened(change));
        }
    }
}
