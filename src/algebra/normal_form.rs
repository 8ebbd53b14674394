//! Expressions into the ring: the identities of powers, logarithms and the gamma functions.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed, ToPrimitive, Zero};

use super::Domain;
use super::fraction::{Fraction, Hints, Outcome, Ring, Stop, negated};
use super::polynomial;
use crate::expr::{Expr, Func, Name, Node, Rational};

const MAX_GENERATORS: usize = 128;
/// A long formula with more averages than this would use up the budget, as the inverse of a large matrix does.
const MAX_AVERAGES: usize = 20;
const LONG: usize = 400;
/// The gamma recurrences are applied at most this often.
const MAX_SHIFT: i64 = 40;

impl Domain {
    /// The factored normal form, or None where that is over budget.
    pub fn try_simplify(&self, expr: &Expr) -> Option<Expr> {
        if expr.node().children().is_empty() {
            return Some(expr.clone());
        } else if expr.size() > LONG && expr.averages().len() > MAX_AVERAGES {
            return None;
        }
        let mut hints = Hints::default();
        hints.width = 6;
        while hints.width <= MAX_GENERATORS {
            crate::workers::stop_if_interrupted();
            match Ring::new(self, &mut hints).tidy(expr) {
                Ok(tidy) => return Some(tidy),
                Err(Stop::Retry) => continue,
                Err(Stop::TooLarge) => break,
            }
        }
        None
    }

    /// A result of 0 is a proof. Any other result proves nothing.
    pub fn simplify(&self, expr: &Expr) -> Expr {
        self.try_simplify(expr).unwrap_or_else(|| expr.clone())
    }
}

impl Ring<'_> {
    pub fn tidy(&mut self, expr: &Expr) -> Outcome<Expr> {
        let fraction = self.convert(expr)?;
        self.present(&fraction)
    }

    pub fn convert(&mut self, expr: &Expr) -> Outcome<Fraction> {
        if let Some(known) = self.converted.get(expr) {
            return Ok(known.clone());
        }
        let fraction = match expr.node() {
            Node::Num(number) => number.clone().into(),
            Node::Add(terms) => {
                let terms = terms.iter().map(|term| self.convert(term)).collect::<Outcome<_>>()?;
                self.sum(terms)?
            }
            Node::Mul(_) if let Some(finite) = self.without_outweighed_logs(expr) => self.convert(&finite)?,
            Node::Mul(factors) => factors.iter().try_fold(Fraction::one(), |product, factor| {
                let factor = self.convert(factor)?;
                self.times(product, &factor)
            })?,
            Node::Pow([base, exponent]) => self.power(base, exponent)?,
            Node::Call(func, argument) => self.call(*func, argument)?,
            Node::Sym(_) | Node::Bind(..) | Node::Average(..) | Node::Max(_) | Node::Else(_) => self.atom(expr.clone()),
        };
        self.converted.insert(expr.clone(), fraction.clone());
        Ok(fraction)
    }

    /// As a limit, a positive power of 0 times a polynomial in log 0 is 0, whatever stands for the logarithm.
    fn without_outweighed_logs(&self, product: &Expr) -> Option<Expr> {
        let vanishes = |factor: &Expr| match factor.node() {
            Node::Pow([base, power]) => base.is_zero() && self.domain.sign(power) == Some(1),
            _ => false,
        };
        product.factors().iter().any(vanishes).then_some(())?;
        let name = Name::from("@log 0");
        let finite = product.replace(&Expr::int(0).log(), &name.into());
        (finite != *product && finite.coefficients(name, 8).is_some()).then_some(finite)
    }

    fn irreducible(&mut self, expr: &Expr) -> Outcome<Fraction> {
        let fraction = self.convert(expr)?;
        self.factored(&fraction)
    }

    /// The expression as a sum of numbers times number-free parts.
    fn linear_terms(&mut self, expr: &Expr) -> Outcome<Vec<(Rational, Expr)>> {
        let tidy = self.tidy(expr)?;
        let names: Vec<_> = tidy.names().into_iter().collect();
        let terms = tidy.expand_in(&names, 64).unwrap_or_else(|| vec![(tidy, Expr::int(1))]);
        Ok(terms
            .iter()
            .flat_map(|(part, numbers)| numbers.terms().iter().map(move |number| (part * number).split_coefficient()))
            .collect())
    }

    fn power(&mut self, base: &Expr, exponent: &Expr) -> Outcome<Fraction> {
        if let Some(power) = exponent.as_number().filter(|power| power.is_integer()) {
            let base = if power.is_negative() { self.irreducible(base)? } else { self.convert(base)? };
            return self.times_power(Fraction::one(), &base, power);
        }
        if self.convert(base)?.number.is_zero() && self.domain.sign(exponent) == Some(1) {
            return Ok(Rational::zero().into());
        }
        let mut result = Fraction::one();
        for (factor, own) in self.positive_factors(base)? {
            let expr = self.bases[factor].expr.clone();
            for (number, part) in self.linear_terms(exponent)? {
                let power = &own * number;
                let raised = match expr.node() {
                    Node::Call(Func::Abs, _) if part.is_one() && power.is_integer() => self.convert(&expr)?,
                    _ if part.is_one() => Fraction::of_base(factor),
                    Node::Pow(_) | Node::Call(Func::Exp, _) => self.convert(&expr.pow(part))?,
                    _ => self.atom(expr.pow(part)),
                };
                result = self.times_power(result, &raised, &power)?;
            }
        }
        Ok(result)
    }

    /// Positive bases and their powers, whose product is the expression wherever that is positive.
    fn positive_factors(&mut self, expr: &Expr) -> Outcome<Vec<(usize, Rational)>> {
        let fraction = self.irreducible(expr)?;
        let doubtful =
            fraction.powers.iter().filter(|(base, power)| !self.bases[**base].positive && power.numer().is_odd());
        match doubtful.map(|(base, _)| self.bases[*base].expr.clone()).collect::<Vec<_>>().as_slice() {
            [] if !fraction.number.is_positive() => return Err(Stop::TooLarge),
            [only] => {
                let is_new = self.hints.positive.insert(if fraction.number.is_negative() {
                    negated(only)
                } else {
                    only.clone()
                });
                return Err(if is_new { Stop::Retry } else { Stop::TooLarge });
            }
            _ => {}
        }
        let mut factors = Vec::new();
        for (whole, sign) in [(fraction.number.numer().abs(), 1), (fraction.number.denom().clone(), -1)] {
            for (prime, count) in small_primes(whole) {
                let prime = Rational::from_integer(prime);
                let base = self.base(Expr::num(prime.clone()), Some(polynomial::constant(self.hints.width, prime)));
                factors.push((base, Rational::from_integer((sign * count).into())));
            }
        }
        for (base, power) in fraction.powers {
            let expr = self.bases[base].expr.clone();
            if let Some(x) = hyperbolic_argument(&expr, |x| x.call(Func::Sinh).pow(2) + 1) {
                factors.push((self.base(x.call(Func::Cosh), None), power * BigInt::from(2)));
            } else if expr.argument_of(Func::Sign).is_none() {
                factors.push((if self.bases[base].positive { base } else { self.base(expr.abs(), None) }, power));
            }
        }
        Ok(factors)
    }

    fn call(&mut self, func: Func, argument: &Expr) -> Outcome<Fraction> {
        match func {
            Func::Exp => self.exp(argument),
            Func::Log => self.log(argument),
            Func::Sign => self.sign(argument),
            Func::Abs => {
                let (value, sign) = (self.irreducible(argument)?, self.sign(argument)?);
                self.times(value, &sign)
            }
            Func::Tan => self.convert(&(argument.call(Func::Sin) / argument.call(Func::Cos))),
            Func::Tanh => self.convert(&(argument.call(Func::Sinh) / argument.call(Func::Cosh))),
            Func::Expm1 => self.convert(&(argument.exp() - 1)),
            // Two orders give all the others.
            Func::Bessel(own) if own.order_value() >= 2.0 && own.order_value() < 12.0 && !own.is_scaled => {
                let weight = (Expr::num(own.order()) - 1) * 2 * own.kind.growth() / argument;
                self.convert(&(own.shifted(-2, argument) - weight * own.shifted(-1, argument)))
            }
            Func::Erfc | Func::Acos | Func::Acosh | Func::Qnorm | Func::Bessel(_) => {
                let call = self.tidy(argument)?.call(func);
                if call.argument_of(func).is_some() { Ok(self.atom(call)) } else { self.convert(&call) }
            }
            Func::Gamma | Func::Polygamma(_) => self.recur(func, argument),
            Func::Mean | Func::Sd | Func::Bend => Ok(self.atom(argument.call(func))),
            Func::Sin
            | Func::Cos
            | Func::Atan
            | Func::Sinh
            | Func::Cosh
            | Func::Atanh
            | Func::Erf
            | Func::Lgamma
            | Func::Asin
            | Func::Asinh => {
                let argument = self.tidy(argument)?;
                let flipped = argument.looks_negative() && func != Func::Lgamma;
                let call = if flipped { -argument } else { argument }.call(func);
                let value = if matches!(call.node(), Node::Call(own, _) if *own == func) {
                    self.atom(call)
                } else {
                    self.convert(&call)?
                };
                let is_odd = !matches!(func, Func::Cos | Func::Cosh);
                Ok(if flipped && is_odd { Fraction { number: -value.number, ..value } } else { value })
            }
        }
    }

    fn sign(&mut self, argument: &Expr) -> Outcome<Fraction> {
        let value = self.irreducible(argument)?;
        let mut sign = Fraction::from(value.number.signum());
        for (base, power) in &value.powers {
            let expr = &self.bases[*base].expr;
            if !self.bases[*base].positive {
                let own = self.atom(if expr.argument_of(Func::Sign).is_some() {
                    expr.clone()
                } else {
                    expr.call(Func::Sign)
                });
                sign = self.times_power(sign, &own, power)?;
            }
        }
        Ok(sign)
    }

    fn exp(&mut self, argument: &Expr) -> Outcome<Fraction> {
        let mut result = Fraction::one();
        for (number, part) in self.linear_terms(argument)? {
            let (logs, rest) = part.split_factors(|factor| factor.argument_of(Func::Log).is_some());
            let (factor, power) = if let Some(base) = logs.argument_of(Func::Log) {
                (self.convert(&base.pow(rest * Expr::num(number)))?, Rational::one())
            } else if let Some(inner) = part.argument_of(Func::Lgamma).filter(|_| number.is_integer()) {
                (self.convert(&inner.call(Func::Gamma).abs())?, number)
            } else if self.index.contains_key(&(-&part).exp())
                || (number.is_negative() && !self.index.contains_key(&part.exp()))
            {
                // The first use sets the direction, so that exp(−x) is not rewritten with exp(x).
                (self.atom((-part).exp()), -number)
            } else {
                (self.atom(part.exp()), number)
            };
            result = self.times_power(result, &factor, &power)?;
        }
        Ok(result)
    }

    fn log(&mut self, argument: &Expr) -> Outcome<Fraction> {
        let mut terms = Vec::new();
        for (base, power) in self.positive_factors(argument)? {
            let expr = self.bases[base].expr.clone();
            let logarithm = match expr.node() {
                Node::Call(Func::Exp | Func::Gamma, _) | Node::Pow(_) => self.convert(&expr.log_abs())?,
                _ if let Some(x) = hyperbolic_argument(&expr, |x| x.call(Func::Cosh) + x.call(Func::Sinh)) => {
                    self.convert(&x)?
                }
                _ if let Some(x) = hyperbolic_argument(&expr, |x| x.call(Func::Cosh) - x.call(Func::Sinh)) => {
                    self.convert(&-x)?
                }
                _ => self.atom(expr.log()),
            };
            terms.push(self.times(power.into(), &logarithm)?);
        }
        self.sum(terms)
    }

    /// Shifts the argument of a gamma or polygamma function by whole steps to a standard one.
    fn recur(&mut self, func: Func, argument: &Expr) -> Outcome<Fraction> {
        let terms = self.linear_terms(argument)?;
        let offset: Rational = terms.iter().filter(|(_, part)| part.is_one()).map(|(number, _)| number).sum();
        let argument: Expr = terms.into_iter().map(|(number, part)| part * Expr::num(number)).sum();
        let shift = if argument.as_number().is_some() { offset.ceil() - Rational::one() } else { offset.floor() };
        let shift = shift.to_integer().to_i64().filter(|shift| shift.abs() <= MAX_SHIFT).unwrap_or(0);
        if shift != 0 {
            let start = argument - shift;
            let steps = (shift.min(0)..shift.max(0)).map(|step| &start + step);
            return self.convert(&match func {
                Func::Polygamma(order) => {
                    let factorial: Expr = (1..=i64::from(order)).map(|k| Expr::int(-k)).product();
                    start.call(func)
                        + steps.map(|x| x.pow(-1 - i64::from(order))).sum::<Expr>() * factorial * shift.signum()
                }
                _ => start.call(func) * steps.product::<Expr>().pow(shift.signum()),
            });
        }
        let (one, half) = (argument.is_one(), argument == Expr::ratio(1, 2));
        let known = match func {
            Func::Gamma if one => Expr::int(1),
            Func::Gamma if half => Expr::pi().sqrt(),
            Func::Polygamma(1) if one => Expr::pi().pow(2) / 6,
            Func::Polygamma(3) if one => Expr::pi().pow(4) / 15,
            Func::Polygamma(0) if half => Expr::int(1).call(func) - Expr::int(2).log() * 2,
            Func::Polygamma(order) if half => Expr::int(1).call(func) * ((2 << order) - 1),
            _ => return Ok(self.atom(argument.call(func))),
        };
        self.convert(&known)
    }
}

/// The x for which a sum has this shape. The inverse of sinh leaves such sums, which cancel in floating point.
fn hyperbolic_argument(sum: &Expr, shape: impl Fn(&Expr) -> Expr) -> Option<Expr> {
    (sum.terms().len() == 2).then(|| sum.arguments_of(&[Func::Sinh]).into_iter().find(|x| shape(x) == *sum))?
}

/// Primes below 200 with their counts, and whatever is left.
fn small_primes(mut whole: BigInt) -> Vec<(BigInt, i32)> {
    let mut found = Vec::new();
    for prime in (2..200).map(BigInt::from) {
        let mut count = 0;
        while whole.is_multiple_of(&prime) {
            whole /= &prime;
            count += 1;
        }
        found.extend((count > 0).then_some((prime, count)));
        if whole.is_one() {
            return found;
        }
    }
    found.push((whole, 1));
    found
}
