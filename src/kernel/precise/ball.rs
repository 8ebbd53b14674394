//! Numbers with many digits that carry a bound on their own error.

use std::cell::RefCell;
use std::f64::consts::LOG2_E;
use std::ops::{Add, Div, Mul, Neg, Sub};

use astro_float::{BigFloat, Consts, RoundingMode, Sign, WORD_BIT_SIZE};
use num_bigint::BigInt;
use num_traits::Signed;

const ROUND: RoundingMode = RoundingMode::ToEven;
/// The radius of an exact number.
const EXACT: f64 = f64::NEG_INFINITY;

thread_local! {
    static CONSTANTS: RefCell<Consts> = Consts::new().expect("there is memory").into();
}

/// The true value is within 2^`radius` of the middle, which is NaN where it is not defined.
#[derive(Clone)]
pub struct Ball {
    middle: BigFloat,
    pub radius: f64,
    pub bits: usize,
}

/// The sum of two sizes that are given, and wanted, as logarithms.
fn plus(a: f64, b: f64) -> f64 {
    let (least, most) = (a.min(b), a.max(b));
    if most.is_finite() { most + (1.0 + (least - most).exp2()).log2() } else { most }
}

impl Ball {
    pub fn new(value: f64, bits: usize) -> Self {
        Self { middle: BigFloat::from_f64(value, 64), radius: EXACT, bits }
    }

    /// Another number, to work on with as many digits.
    pub fn number(&self, value: f64) -> Self {
        Self::new(value, self.bits)
    }

    pub fn whole(value: &BigInt, bits: usize) -> Self {
        let base = Self::new(2f64.powi(32), bits);
        let size =
            value.iter_u32_digits().rev().fold(base.number(0.0), |so_far, digit| so_far * &base + f64::from(digit));
        if value.is_negative() { -size } else { size }
    }

    pub fn pi(bits: usize) -> Self {
        Self::new(0.0, bits).rounded(CONSTANTS.with_borrow_mut(|constants| constants.pi(bits, ROUND)), EXACT)
    }

    pub fn widened(self, radius: f64) -> Self {
        Self { radius: plus(self.radius, radius), ..self }
    }

    /// Any number at all.
    pub fn unknown(&self) -> Self {
        self.number(0.0).widened(f64::INFINITY)
    }

    /// A result with the error that its operands gave it, and that of its own rounding.
    fn rounded(&self, middle: BigFloat, radius: f64) -> Self {
        let result = Self { middle, radius: if radius.is_nan() { f64::INFINITY } else { radius }, bits: self.bits };
        let own = if result.middle.inexact() { result.size() + 1.0 - self.bits as f64 } else { EXACT };
        if result.middle.is_inf() { self.unknown() } else { result.widened(own) }
    }

    fn through(&self, f: fn(&BigFloat, usize, RoundingMode, &mut Consts) -> BigFloat) -> BigFloat {
        CONSTANTS.with_borrow_mut(|constants| f(&self.middle, self.bits, ROUND, constants))
    }

    /// The middle as a share from 1/2 to 1, with its sign, and a power of 2.
    fn parts(&self) -> (f64, i32) {
        match self.middle.as_raw_parts() {
            Some((words, _, sign, exponent, _)) => {
                let share =
                    words.iter().fold(0.0, |lower, word| (lower + *word as f64) / 2f64.powi(WORD_BIT_SIZE as i32));
                (if sign == Sign::Neg { -share } else { share }, exponent)
            }
            None => (f64::NAN, 0),
        }
    }

    pub fn value(&self) -> f64 {
        libm::scalbn(self.parts().0, self.parts().1)
    }

    /// The logarithm to base 2 of the middle's size.
    pub fn size(&self) -> f64 {
        self.parts().0.abs().log2() + f64::from(self.parts().1)
    }

    /// The same for the largest size in the ball.
    pub fn reach(&self) -> f64 {
        plus(self.size(), self.radius)
    }

    pub fn is_defined(&self) -> bool {
        !self.middle.is_nan()
    }

    /// None if the ball reaches near to 0 without being just that.
    pub fn sign(&self) -> Option<f64> {
        let share = self.parts().0;
        (self.radius <= self.size() - 1.0 || share.is_nan()).then(|| if share == 0.0 { 0.0 } else { share.signum() })
    }

    pub fn abs(&self) -> Self {
        Self { middle: self.middle.abs(), ..self.clone() }
    }

    /// `f` of a ball that keeps clear of 0, with its share of error. A pole at 0 leaves the result undefined.
    fn clear_of_zero(&self, f: impl FnOnce(f64) -> Self) -> Self {
        match self.sign() {
            None => self.unknown(),
            Some(0.0) => self.number(f64::NAN),
            Some(_) => f(self.radius - self.size() + 1.0),
        }
    }

    pub fn recip(&self) -> Self {
        self.clear_of_zero(|share| self.rounded(self.middle.reciprocal(self.bits, ROUND), share - self.size()))
    }

    pub fn log(&self) -> Self {
        self.clear_of_zero(|share| self.rounded(self.through(BigFloat::ln), share))
    }

    pub fn exp(&self) -> Self {
        const FARTHEST: f64 = 1e8;
        let (value, error) = (self.value(), self.radius.exp2());
        if value.abs() > FARTHEST || error > 0.5 {
            return self
                .number(0.0)
                .widened((value + error).max(-FARTHEST) * LOG2_E)
                .or_unknown(value + error < FARTHEST);
        }
        self.rounded(self.through(BigFloat::exp), value * LOG2_E + self.radius + 1.0)
    }

    fn or_unknown(self, is_known: bool) -> Self {
        if is_known { self } else { self.unknown() }
    }

    pub fn powi(&self, power: i64) -> Self {
        match power {
            ..0 => self.powi(-power).recip(),
            0 => self.number(1.0),
            1 => self.clone(),
            _ if power % 2 == 0 => (self * self).powi(power / 2),
            _ => self * self.powi(power - 1),
        }
    }

    pub fn pow(&self, exponent: &Self) -> Self {
        let power = exponent.value();
        match self.sign() {
            _ if exponent.radius == EXACT && exponent.middle.is_int() && power.abs() < 1e6 => self.powi(power as i64),
            None | Some(0.0) if power > 0.0 => self.number(0.0).widened(self.reach() * power),
            Some(_) if exponent.radius == EXACT && (2.0 * power).fract() == 0.0 && power.abs() < 1e6 => self
                .clear_of_zero(|share| self.rounded(self.middle.sqrt(self.bits, ROUND), share + self.size() / 2.0))
                .powi((2.0 * power) as i64),
            _ => (self.log() * exponent).exp(),
        }
    }

    /// A function whose slope is at most 1.
    fn gentle(&self, f: fn(&BigFloat, usize, RoundingMode, &mut Consts) -> BigFloat) -> Self {
        if self.size() > 1000.0 { self.number(0.0).widened(1.0) } else { self.rounded(self.through(f), self.radius) }
    }

    pub fn sin(&self) -> Self {
        self.gentle(BigFloat::sin)
    }

    pub fn cos(&self) -> Self {
        self.gentle(BigFloat::cos)
    }

    pub fn atan(&self) -> Self {
        self.gentle(BigFloat::atan)
    }
}

impl Neg for Ball {
    type Output = Self;

    fn neg(self) -> Self {
        Self { middle: BigFloat::neg(&self.middle), ..self }
    }
}

/// Writes an operator for balls, references to them, and a plain number on the right.
macro_rules! operator {
    ($trait:ident, $method:ident, |$a:ident, $b:ident| $result:expr) => {
        impl $trait<&Ball> for &Ball {
            type Output = Ball;
            fn $method(self, $b: &Ball) -> Ball {
                let $a = self;
                $result
            }
        }
        operator!(@ $trait, $method, Ball, &Ball, |a, b| (&a, b));
        operator!(@ $trait, $method, &Ball, Ball, |a, b| (a, &b));
        operator!(@ $trait, $method, Ball, Ball, |a, b| (&a, &b));
        operator!(@ $trait, $method, &Ball, f64, |a, b| (a, &a.number(b)));
        operator!(@ $trait, $method, Ball, f64, |a, b| (&a, &a.number(b)));
    };
    (@ $trait:ident, $method:ident, $left:ty, $right:ty, |$a:ident, $b:ident| ($x:expr, $y:expr)) => {
        impl $trait<$right> for $left {
            type Output = Ball;
            fn $method(self, $b: $right) -> Ball {
                let $a = self;
                <&Ball as $trait<&Ball>>::$method($x, $y)
            }
        }
    };
}

operator!(Add, add, |a, b| a.rounded(BigFloat::add(&a.middle, &b.middle, a.bits, ROUND), plus(a.radius, b.radius)));
operator!(Sub, sub, |a, b| a.add(-b.clone()));
operator!(Mul, mul, |a, b| {
    let radius = plus(a.reach() + b.radius, b.reach() + a.radius);
    a.rounded(BigFloat::mul(&a.middle, &b.middle, a.bits, ROUND), radius)
        .or_unknown(a.radius.max(b.radius) < f64::INFINITY)
});
operator!(Div, div, |a, b| a.mul(b.recip()));
