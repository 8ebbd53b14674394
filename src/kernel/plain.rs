//! The plain evaluator: a walk over the tree, which remembers the parts that it has seen.

use std::sync::Arc;

use num_traits::ToPrimitive;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::bound::Bound;
use super::integral::{Integral, Integrand, value_of};
use super::shared::{Shared, key};
use crate::expr::{Binder, Expr, Func, Kind, Name, Node, Values};
use crate::numeric::Real;
use crate::numeric::bessel::{scaled_i, scaled_k};
use crate::numeric::special::{normal_quantile, polygamma};
use crate::numeric::{Interval, Trouble};

/// An integral's body and ends as they were integrated, and what came of that.
type Taken = ([Expr; 3], Result<Integral, Trouble>);

/// By the integral and the bits of its names' values. A model's formulas share most of theirs.
static SHARED: Shared<Arc<Taken>> = Shared::new();

#[derive(Default)]
pub struct Evaluator {
    values: Values,
    seen: FxHashMap<Expr, f64>,
    integrals: FxHashMap<Expr, Arc<Taken>>,
    pub(super) enclosed: FxHashMap<Expr, Interval>,
    pub(super) troubles: FxHashMap<Expr, Option<super::Doubt>>,
}

impl Evaluator {
    pub fn new(values: Values) -> Self {
        Self { values, ..Self::default() }
    }

    pub fn values(&self) -> &Values {
        &self.values
    }

    /// A fresh one, with one more value.
    pub fn with(&self, name: Name, value: f64) -> Self {
        Self::new(self.values.clone().into_iter().chain([(name, value)]).collect())
    }

    /// NaN where the expression is undefined or a name has no value, and infinite where an integral diverges.
    pub fn value(&mut self, expr: &Expr) -> f64 {
        if let Some(value) = self.seen.get(expr) {
            return *value;
        }
        let value = match expr.node() {
            Node::Num(value) => return value.to_f64().unwrap_or(f64::NAN),
            Node::Sym(name) if *name == "pi" => std::f64::consts::PI,
            Node::Sym(name) if *name == "inf" => f64::INFINITY,
            Node::Sym(name) => return self.values.get(name).copied().unwrap_or(f64::NAN),
            Node::Add(_) if let Some((power, factor)) = expr.as_expm1() => {
                self.value(&power).exp_m1() * self.value(&factor)
            }
            Node::Add(terms) => terms.iter().map(|term| self.value(term)).sum(),
            Node::Mul(factors) => self.product(factors),
            Node::Pow([base, exponent]) => self.value(base).powf(self.value(exponent)),
            Node::Call(Func::Log, sum) if let Some(rest) = sum.beside_one() => self.value(&rest).ln_1p(),
            Node::Call(func, argument) => apply(*func, self.value(argument)),
            Node::Max([first, second]) => self.value(first).max(self.value(second)),
            Node::Else([first, second]) => {
                Some(self.value(first)).filter(|value| value.is_finite()).unwrap_or_else(|| self.value(second))
            }
            Node::Bind(Binder::Root, ..) => Bound::new(expr, &[], &self.values).values(&[])[0],
            Node::Bind(..) => value_of(&self.integral(expr).1),
            Node::Average(..) if let Some(sum) = expr.as_sum() => self.value(&sum),
            Node::Average(rows, body) => self.average(expr, rows, body),
        };
        self.seen.insert(expr.clone(), value);
        value
    }

    /// Takes an expression's outermost integrals on all threads, for later. Hold no lock while it runs.
    pub fn integrate_ahead(&self, expr: &Expr) {
        let mut outermost = Vec::new();
        expr.rewrite(&mut |part| {
            let is_integral = matches!(part.node(), Node::Bind(binder, ..) if *binder != Binder::Root);
            outermost.extend((is_integral && !self.integrals.contains_key(part)).then(|| part.clone()));
            (part.is_closed_form() || matches!(part.node(), Node::Bind(..) | Node::Average(..))).then(|| part.clone())
        });
        outermost.par_iter().with_max_len(1).for_each(|own| _ = Self::new(self.values.clone()).integral(own));
    }

    pub(super) fn integral(&mut self, expr: &Expr) -> &Taken {
        self.integrals.entry(expr.clone()).or_insert_with(|| {
            SHARED.get(key(expr, &self.values), || {
                let integrand = Integrand::new(expr, &[], &self.values);
                Arc::new((integrand.parts.clone(), integrand.integral()))
            })
        })
    }

    /// Goes by logarithms where a factor overflows, as a ratio of gammas does.
    fn product(&mut self, factors: &[Expr]) -> f64 {
        let values: Vec<f64> = factors.iter().map(|factor| self.value(factor)).collect();
        let product: f64 = values.iter().product();
        if product.is_finite() && (product != 0.0 || values.iter().all(|value| value.is_normal()))
            || values.iter().any(|value| value.is_nan())
        {
            return product;
        }
        let sign: f64 = values.iter().map(|value| value.signum()).product();
        let by_logarithms = sign * factors.iter().map(|factor| self.value(&factor.log_abs())).sum::<f64>().exp();
        if by_logarithms.is_nan() { product } else { by_logarithms }
    }
}

impl Expr {
    pub fn value(&self, values: &Values) -> f64 {
        Evaluator::new(values.clone()).value(self)
    }
}

#[inline(always)]
pub fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

#[inline(always)]
pub fn bend<T: Real>(s: T) -> T {
    if s < T::zero() { T::one() / (T::one() - s) } else { T::one() + s }
}

pub fn apply(func: Func, x: f64) -> f64 {
    match func {
        Func::Exp => x.exp(),
        Func::Log => x.ln(),
        Func::Abs => x.abs(),
        Func::Sign => sign(x),
        Func::Sin => x.sin(),
        Func::Cos => x.cos(),
        Func::Tan => x.tan(),
        Func::Atan => x.atan(),
        Func::Sinh => x.sinh(),
        Func::Cosh => x.cosh(),
        Func::Tanh => x.tanh(),
        Func::Atanh => x.atanh(),
        Func::Erf => libm::erf(x),
        Func::Erfc => libm::erfc(x),
        Func::Asin => x.asin(),
        Func::Acos => x.acos(),
        Func::Asinh => libm::asinh(x),
        Func::Acosh => libm::acosh(x),
        Func::Qnorm => normal_quantile(x),
        Func::Expm1 => x.exp_m1(),
        Func::Bessel(own)
            if x < 0.0
                && let Some(is_odd) = own.is_odd() =>
        {
            apply(func, -x) * if is_odd { -1.0 } else { 1.0 }
        }
        Func::Bessel(own) if !own.is_scaled => {
            apply(own.scaled(), x.clamp(-f64::MAX, 1e300)) * (x * own.kind.growth() as f64).exp()
        }
        Func::Bessel(own) if own.kind == Kind::I => scaled_i(own.order_value(), x),
        Func::Bessel(own) => scaled_k(own.order_value(), x),
        Func::Gamma => libm::tgamma(x),
        Func::Lgamma => libm::lgamma(x),
        Func::Polygamma(order) => polygamma(order, x),
        Func::Bend => bend(x),
        Func::Mean | Func::Sd => f64::NAN,
    }
}
