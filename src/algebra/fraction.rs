//! Products of powers of polynomials, and their exact sums.
//!
//! Whatever is not a polynomial (a name, a logarithm, μ^q) is an atom. An atom or a polynomial that
//! occurs to fractional powers gets one generator, its finest root, so μ and √μ stay related.

use std::collections::BTreeMap;

use num_integer::Integer;
use num_traits::{One, Signed, ToPrimitive, Zero};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Domain;
use super::factor::factors;
use super::polynomial::{self, Poly};
use crate::expr::{Expr, Func, Rational};

/// Products of terms that one simplification may spend.
const BUDGET: usize = 300_000;
const MAX_ROOT: u32 = 240;
const MAX_DEGREE: u32 = 1 << 28;

pub enum Stop {
    /// The hints have changed, so the work must start again.
    Retry,
    TooLarge,
}

pub type Outcome<T> = Result<T, Stop>;

/// What one attempt learns for the next.
#[derive(Default)]
pub struct Hints {
    pub width: usize,
    roots: FxHashMap<Expr, u32>,
    /// Positive wherever the expression is defined, since they stand under a root or a logarithm.
    pub positive: FxHashSet<Expr>,
}

/// A number times powers of the ring's bases.
#[derive(Clone)]
pub struct Fraction {
    pub number: Rational,
    pub powers: BTreeMap<usize, Rational>,
}

impl From<Rational> for Fraction {
    fn from(number: Rational) -> Self {
        Self { number, powers: BTreeMap::new() }
    }
}

impl Fraction {
    pub fn one() -> Self {
        Rational::one().into()
    }

    pub fn of_base(base: usize) -> Self {
        Self { number: Rational::one(), powers: [(base, Rational::one())].into() }
    }
}

pub struct Base {
    pub expr: Expr,
    /// None for an atom.
    pub poly: Option<Poly>,
    pub positive: bool,
    factored: Option<Fraction>,
    irreducible: bool,
    generator: Option<usize>,
}

/// The `root`-th root of a base.
pub struct Generator {
    pub base: usize,
    pub root: u32,
    /// A power of the generator, and the polynomial that equals it.
    relation: Option<(u32, Poly)>,
}

pub struct Ring<'a> {
    pub domain: &'a Domain,
    pub hints: &'a mut Hints,
    pub bases: Vec<Base>,
    pub generators: Vec<Generator>,
    pub index: FxHashMap<Expr, usize>,
    pub converted: FxHashMap<Expr, Fraction>,
    work: usize,
}

impl<'a> Ring<'a> {
    pub fn new(domain: &'a Domain, hints: &'a mut Hints) -> Self {
        Self {
            domain,
            hints,
            bases: Vec::new(),
            generators: Vec::new(),
            index: FxHashMap::default(),
            converted: FxHashMap::default(),
            work: 0,
        }
    }

    pub fn base(&mut self, expr: Expr, poly: Option<Poly>) -> usize {
        *self.index.entry(expr).or_insert_with_key(|expr| {
            let positive = self.hints.positive.contains(expr) || self.domain.sign(expr) == Some(1);
            let irreducible = poly.is_none() || expr.as_number().is_some();
            self.bases.push(Base { expr: expr.clone(), poly, positive, factored: None, irreducible, generator: None });
            self.bases.len() - 1
        })
    }

    /// An atom, turned round if it is known to be negative.
    pub fn atom(&mut self, expr: Expr) -> Fraction {
        if self.index.contains_key(&expr) || !self.is_negative(&expr) {
            return Fraction::of_base(self.base(expr, None));
        }
        Fraction { number: -Rational::one(), ..Fraction::of_base(self.base(-expr, None)) }
    }

    fn is_negative(&self, expr: &Expr) -> bool {
        self.domain.sign(expr) == Some(-1)
            || (!self.hints.positive.is_empty() && self.hints.positive.contains(&negated(expr)))
    }

    /// `a` times `b` to a power, which is whole unless `b` is a product of positive bases.
    pub fn times_power(&self, mut a: Fraction, b: &Fraction, power: &Rational) -> Outcome<Fraction> {
        let small = |power: &Rational, number: &Rational| {
            let bits = number.numer().bits().max(number.denom().bits());
            power
                .to_integer()
                .to_i32()
                .filter(|power| u64::from(power.unsigned_abs()) * (bits - 1) < 20_000)
                .ok_or(Stop::TooLarge)
        };
        if b.number.is_zero() && power.is_negative() {
            return Err(Stop::TooLarge);
        } else if !b.number.is_one() {
            a.number *= b.number.pow(small(power, &b.number)?);
        }
        for (base, exponent) in &b.powers {
            let mut total = if power.is_one() { exponent.clone() } else { exponent * power };
            if let Some(before) = a.powers.remove(base) {
                total += before;
            }
            let expr = &self.bases[*base].expr;
            if let Some(prime) = expr.as_number() {
                a.number *= prime.pow(small(&total.floor(), prime)?);
                total -= total.floor();
            } else if expr.argument_of(Func::Sign).is_some() {
                total = Rational::from_integer(total.to_integer().mod_floor(&2.into()));
            }
            a.powers.extend((!total.is_zero()).then_some((*base, total)));
        }
        Ok(if a.number.is_zero() { a.number.into() } else { a })
    }

    pub fn times(&self, a: Fraction, b: &Fraction) -> Outcome<Fraction> {
        self.times_power(a, b, &Rational::one())
    }

    pub fn sum(&mut self, mut terms: Vec<Fraction>) -> Outcome<Fraction> {
        terms.retain(|term| !term.number.is_zero());
        if terms.len() <= 1 {
            return Ok(terms.pop().unwrap_or_else(|| Rational::zero().into()));
        }
        let zero = Rational::zero();
        let mut common = Fraction::one();
        for base in terms.iter().flat_map(|term| term.powers.keys()) {
            let least = terms.iter().map(|term| term.powers.get(base).unwrap_or(&zero)).min().unwrap_or(&zero);
            common.powers.extend((!least.is_zero()).then(|| (*base, least.clone())));
        }
        let mut total = polynomial::from_terms(self.hints.width, []);
        for mut term in terms {
            for (base, least) in &common.powers {
                *term.powers.entry(*base).or_default() -= least;
            }
            total = &total + &self.expand(&term)?;
        }
        let divisors: Vec<usize> =
            common.powers.iter().filter(|(_, power)| power.is_negative()).map(|(base, _)| *base).collect();
        let total = self.divided(total, &divisors)?;
        self.times(common, &total)
    }

    fn product(&mut self, a: &Poly, b: &Poly) -> Outcome<Poly> {
        self.work += a.terms.len() * b.terms.len();
        let fits = self.work < BUDGET && a.total_degree() + b.total_degree() < MAX_DEGREE;
        fits.then(|| if a.terms.len() < b.terms.len() { b * a } else { a * b }).ok_or(Stop::TooLarge)
    }

    /// Multiplies out a fraction with no negative powers.
    pub fn expand(&mut self, term: &Fraction) -> Outcome<Poly> {
        let mut monomial = vec![0; self.hints.width];
        let mut polys = Vec::new();
        for (base, power) in &term.powers {
            let mut power = power.clone();
            if let Some(poly) = &self.bases[*base].poly {
                polys.push((poly.clone(), power.to_integer().to_u32().ok_or(Stop::TooLarge)?));
                power = power.fract();
            }
            if !power.is_zero() {
                let generator = self.generator(*base, &power)?;
                let exponent = (power * Rational::from_integer(self.generators[generator].root.into())).to_integer();
                monomial[generator] = exponent.to_u32().filter(|exponent| *exponent < 100_000).ok_or(Stop::TooLarge)?;
            }
        }
        let mut result = polynomial::from_terms(self.hints.width, [(monomial, term.number.clone())]);
        for (poly, count) in polys {
            for _ in 0..count {
                result = self.product(&result, &poly)?;
            }
        }
        self.reduce(result)
    }

    fn generator(&mut self, base: usize, power: &Rational) -> Outcome<usize> {
        let expr = self.bases[base].expr.clone();
        let root = self.hints.roots.get(&expr).copied().unwrap_or(1);
        let needed = power.denom().to_u32().filter(|needed| *needed <= MAX_ROOT).map(|needed| needed.lcm(&root));
        let needed = needed.filter(|needed| *needed <= MAX_ROOT).ok_or(Stop::TooLarge)?;
        if needed > root {
            self.hints.roots.insert(expr.clone(), needed);
        }
        if let Some(generator) = self.bases[base].generator {
            return if needed > root { Err(Stop::Retry) } else { Ok(generator) };
        }
        let relation = match (&self.bases[base].poly, expr.node()) {
            (Some(poly), _) => Some((needed, poly.clone())),
            (None, crate::expr::Node::Call(func @ (Func::Sign | Func::Cos | Func::Cosh), x)) => {
                let square = match func {
                    Func::Cos => -x.call(Func::Sin).pow(2) + 1,
                    Func::Cosh => x.call(Func::Sinh).pow(2) + 1,
                    _ => Expr::int(1),
                };
                let square = self.convert(&square)?;
                Some((2 * needed, self.expand(&square)?))
            }
            _ => None,
        };
        if self.generators.len() == self.hints.width {
            self.hints.width *= 2;
            return Err(Stop::Retry);
        }
        self.bases[base].generator = Some(self.generators.len());
        self.generators.push(Generator { base, root: needed, relation });
        Ok(self.generators.len() - 1)
    }

    /// Applies the generators' relations, from the latest down, since each mentions only earlier ones.
    fn reduce(&mut self, mut poly: Poly) -> Outcome<Poly> {
        for variable in (0..self.generators.len()).rev() {
            let Some((power, value)) =
                self.generators[variable].relation.clone().filter(|(power, _)| poly.degree(variable) >= *power)
            else {
                continue;
            };
            let mut total = polynomial::from_terms(self.hints.width, []);
            for (mut monomial, mut part) in polynomial::collect(&poly, |v| v == variable) {
                for _ in 0..monomial[variable] / power {
                    part = self.product(&part, &value)?;
                }
                monomial[variable] %= power;
                total = &total + &polynomial::map_exponents(&part, |v, exponent| exponent + monomial[v]);
            }
            poly = total;
        }
        Ok(poly)
    }

    /// A polynomial as a fraction, with its monomial content and any of the `divisors` taken out.
    pub fn divided(&mut self, poly: Poly, divisors: &[usize]) -> Outcome<Fraction> {
        if poly.is_zero() {
            return Ok(Rational::zero().into());
        }
        let content = poly.min_exps().exps().to_vec();
        let mut result = self.times(Fraction::one(), &self.monomial(&content))?;
        let mut rest = polynomial::map_exponents(&poly, |variable, exponent| exponent - content[variable]);
        for base in divisors {
            let Some(divisor) = self.bases[*base].poly.as_ref().filter(|divisor| divisor.terms.len() > 1) else {
                continue;
            };
            while rest.terms.len() > 1
                && let Some(quotient) = rest.exact(divisor)
            {
                self.work += quotient.terms.len() * divisor.terms.len();
                rest = quotient;
                result = self.times(result, &Fraction::of_base(*base))?;
            }
        }
        if let [(_, number)] = &rest.terms[..]
            && rest.is_constant()
        {
            return self.times(result, &number.clone().into());
        }
        self.work += 8 * rest.terms.len();
        let mut primitive = rest.primitive();
        let mut expr = self.written_out(&primitive);
        let known_positive = self.hints.positive.contains(&expr) || self.domain.sign(&expr) == Some(1);
        if !known_positive && self.is_negative(&expr) {
            (primitive, expr) = (-&primitive, negated(&expr));
        }
        result.number *= rest.lc().zip(primitive.lc()).map(|(a, b)| a / b).expect("neither is zero");
        let base = self.base(expr, Some(primitive));
        self.times(result, &Fraction::of_base(base))
    }

    pub fn monomial(&self, exponents: &[u32]) -> Fraction {
        let present = self.generators.iter().zip(exponents).filter(|(_, exponent)| **exponent > 0);
        let powers = present
            .map(|(generator, exponent)| (generator.base, Rational::new((*exponent).into(), generator.root.into())));
        Fraction { number: Rational::one(), powers: powers.collect() }
    }

    pub fn written_out(&self, poly: &Poly) -> Expr {
        let term = |(exponents, number): (&[u32], &Rational)| -> Expr {
            let powers = self.monomial(exponents).powers.into_iter();
            powers
                .map(|(base, power)| self.bases[base].expr.pow(Expr::num(power)))
                .chain([Expr::num(number.clone())])
                .product()
        };
        polynomial::terms(poly).map(term).sum()
    }

    /// The same value over irreducible bases, as far as the budget for factoring goes.
    pub fn factored(&mut self, fraction: &Fraction) -> Outcome<Fraction> {
        let mut result = Fraction::from(fraction.number.clone());
        for (base, power) in &fraction.powers {
            let factors =
                if self.bases[*base].irreducible { Fraction::of_base(*base) } else { self.factors_of(*base)? };
            result = self.times_power(result, &factors, power)?;
        }
        Ok(result)
    }

    fn factors_of(&mut self, base: usize) -> Outcome<Fraction> {
        if let Some(known) = &self.bases[base].factored {
            return Ok(known.clone());
        }
        let known: Vec<usize> = (0..self.bases.len()).filter(|other| self.bases[*other].irreducible).collect();
        let mut result = self.divided(self.bases[base].poly.clone().expect("atoms are irreducible"), &known)?;
        if let Some(rest) = result.powers.keys().copied().find(|part| !self.bases[*part].irreducible) {
            let poly = self.bases[rest].poly.clone().expect("atoms are irreducible");
            // Factor in μ where only μ occurs, though the generator is √μ.
            let step = |v: usize| {
                polynomial::terms(&poly)
                    .fold(self.generators.get(v).map_or(1, |g| g.root), |step, (exponents, _)| step.gcd(&exponents[v]))
            };
            let steps: Vec<u32> = (0..self.hints.width).map(step).collect();
            let mut found = Vec::new();
            for factor in factors(&polynomial::map_exponents(&poly, |v, exponent| exponent / steps[v])) {
                found.extend(
                    self.divided(polynomial::map_exponents(&factor, |v, exponent| exponent * steps[v]), &[])?
                        .powers
                        .into_keys(),
                );
            }
            found.iter().for_each(|factor| self.bases[*factor].irreducible = true);
            result.powers.remove(&rest);
            let factors = self.divided(poly, &found)?;
            result = self.times(result, &factors)?;
        }
        self.bases[base].factored = Some(result.clone());
        Ok(result)
    }
}

pub fn negated(expr: &Expr) -> Expr {
    expr.terms().iter().map(|term| -term).sum()
}
