//! Interval arithmetic, rounded outward: each result holds every value that its operands' points can give.
//!
//! A result that is exact in floating point is not widened, so 1 − x² on (−1, 1) starts at 0. Where an operation
//! is defined on part of its operand only, the result is for that part.

use std::f64::consts::{FRAC_PI_2, PI};
use std::ops::{Add, Mul, Neg, Sub};

use super::Interval;

/// The relative error allowed to a library's function.
const SLACK: f64 = 4.0 * f64::EPSILON;
/// Below this, products lose digits.
const TINY: f64 = 1e-290;

impl Interval {
    pub const fn at(x: f64) -> Self {
        Self::new(x, x)
    }

    /// Around a computed value. The whole line if either is not a number.
    pub fn around(value: f64, error: f64) -> Self {
        Self::at(value) + Self::new(-error, error)
    }

    /// Around a value that a library's function gave. It keeps its sign.
    pub fn near(value: f64) -> Self {
        let size = value.abs();
        let sizes = match size {
            _ if value.is_nan() => return Self::LINE,
            ..f64::MIN_POSITIVE => Self::new(0.0, 2.0 * f64::MIN_POSITIVE),
            _ => Self::new(size.min(f64::MAX) * (1.0 - SLACK), size * (1.0 + SLACK)),
        };
        if value.is_sign_negative() { -sizes } else { sizes }
    }

    /// A rounded result, given the sign of what rounding took away.
    fn rounded(value: f64, lost: f64) -> Self {
        Self::new(if lost < 0.0 { value.next_down() } else { value }, if lost > 0.0 { value.next_up() } else { value })
    }

    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// Intervals in order, with those that touch made one.
    pub fn joined(parts: impl Iterator<Item = Self>) -> impl Iterator<Item = Self> {
        itertools::Itertools::coalesce(parts, |a, b| if a.high == b.low { Ok(a.hull(b)) } else { Err((a, b)) })
    }

    /// What two enclosures of the same thing leave.
    pub fn within(self, other: Self) -> Self {
        Self::new(self.low.max(other.low).min(other.high), self.high.min(other.high).max(other.low))
    }

    /// 1 or −1, if it holds nothing of the other sign and is not just 0.
    pub fn sign(self) -> Option<i64> {
        (self.low >= 0.0 && self.high > 0.0).then_some(1).or((self.high <= 0.0 && self.low < 0.0).then_some(-1))
    }

    /// A point that halves it on a logarithmic scale, so that few splits reach any magnitude.
    pub fn middle(self) -> f64 {
        let Self { low, high } = self;
        if low == high {
            low
        } else if self.contains(0.0) {
            0.0
        } else if high <= 0.0 {
            -(-self).middle()
        } else if high.is_infinite() {
            if low < 0.5 { 1.0 } else { low * low.max(4.0) }
        } else if low == 0.0 {
            if high > 2.0 { 1.0 } else { high * high.min(0.25) }
        } else if high > 4.0 * low {
            low.sqrt() * high.sqrt()
        } else {
            low.midpoint(high)
        }
    }

    /// None where floating point has no point between the ends.
    pub fn split(self) -> Option<[Self; 2]> {
        let middle = self.middle();
        self.contains(middle).then_some([Self::new(self.low, middle), Self::new(middle, self.high)])
    }

    pub fn abs(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0), self.high.max(-self.low))
    }

    pub fn max(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.max(other.high))
    }

    /// An end at 0 is approached from inside.
    pub fn recip(self) -> Self {
        let one = |x: f64| match 1.0 / x {
            quotient if x == 0.0 || x.is_infinite() => Self::at(quotient),
            quotient if !(TINY..1.0 / TINY).contains(&x) => Self::near(quotient),
            quotient => Self::rounded(quotient, quotient.mul_add(-x, 1.0)),
        };
        match self.sign() {
            Some(1) => Self::new(one(self.high).low, one(self.low.abs()).high),
            Some(_) => -(-self).recip(),
            None => Self::LINE,
        }
    }

    pub fn powi(self, power: i32) -> Self {
        match power {
            ..0 => self.powi(-power).recip(),
            0 => Self::at(1.0),
            1 => self,
            _ if power % 2 == 0 => (self.abs() * self.abs()).powi(power / 2),
            _ => [self.low, self.high]
                .map(|x| Self::at(x) * Self::at(x).powi(power - 1))
                .into_iter()
                .fold(Self::NONE, Self::hull),
        }
    }

    pub fn pow(self, exponent: Self) -> Self {
        match exponent.low {
            _ if exponent.width() != 0.0 => (exponent * self.log()).exp(),
            power if power.fract() == 0.0 && power.abs() < 1e6 => self.powi(power as i32),
            _ if self.high < 0.0 => Self::LINE,
            power => self.within(Self::POSITIVE).monotone(|x| x.abs().powf(power)),
        }
    }

    /// What a hull starts from.
    pub const NONE: Self = Self::new(f64::INFINITY, f64::NEG_INFINITY);

    /// The values of a function that rises or falls throughout. A whole or infinite value at 0, ±1 or an infinity is exact.
    pub fn monotone(self, f: impl Fn(f64) -> f64) -> Self {
        let one = |x: f64| match f(x) {
            value if value == value.trunc() && (x == 0.0 || x.abs() == 1.0 || x.is_infinite()) => Self::at(value),
            value => Self::near(value),
        };
        if self.low == self.high { one(self.low) } else { one(self.low).hull(one(self.high)) }
    }

    pub fn exp(self) -> Self {
        let side =
            Self::new(if self.low >= 0.0 { 1.0 } else { 0.0 }, if self.high <= 0.0 { 1.0 } else { f64::INFINITY });
        self.monotone(f64::exp).within(side)
    }

    pub fn log(self) -> Self {
        if self.high < 0.0 { Self::LINE } else { self.within(Self::POSITIVE).monotone(f64::ln) }
    }

    /// Whether it reaches past its own rounding to `phase` plus a multiple of `period`.
    fn passes(self, phase: f64, period: f64) -> bool {
        let turns = |x: f64| (x - phase) / period;
        self.width() >= period || self.abs().high > 1e9 || turns(self.low).floor() + 1.0 < turns(self.high)
    }

    /// A sine or a cosine, whose crest is at `crest`.
    fn wave(self, f: fn(f64) -> f64, crest: f64) -> Self {
        let ends = self.monotone(f).within(Self::new(-1.0, 1.0));
        let reaches = |phase: f64| self.low != self.high && self.passes(phase, 2.0 * PI);
        Self::new(if reaches(crest + PI) { -1.0 } else { ends.low }, if reaches(crest) { 1.0 } else { ends.high })
    }

    pub fn sin(self) -> Self {
        self.wave(f64::sin, FRAC_PI_2)
    }

    pub fn cos(self) -> Self {
        self.wave(f64::cos, 0.0)
    }

    pub fn tan(self) -> Self {
        match self.cos().sign() {
            // The nearest number to π/2 stands for that end of a range.
            Some(_) => Self::new(
                if self.low == -FRAC_PI_2 { f64::NEG_INFINITY } else { self.monotone(f64::tan).low },
                if self.high == FRAC_PI_2 { f64::INFINITY } else { self.monotone(f64::tan).high },
            ),
            None => Self::LINE,
        }
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = |a: f64, b: f64| match a + b {
            sum if sum.is_finite() => Self::rounded(sum, if a.abs() > b.abs() { b - (sum - a) } else { a - (sum - b) }),
            sum => Self::near(sum),
        };
        Self::new(sum(self.low, other.low).low, sum(self.high, other.high).high)
    }
}

impl Sub for Interval {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Interval {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = |a: f64, b: f64| match a * b {
            _ if a == 0.0 || b == 0.0 => Self::at(0.0),
            product if (TINY..f64::MAX).contains(&product.abs()) => Self::rounded(product, a.mul_add(b, -product)),
            product => Self::near(product),
        };
        let ends = |(a, b): (f64, f64), (c, d): (f64, f64)| Self::new(product(a, b).low, product(c, d).high);
        let (Self { low: a, high: b }, Self { low: c, high: d }) = (self, other);
        // It may be 0/0.
        let is_open = |zero: Self, any: Self| zero == Self::at(0.0) && any == Self::LINE;
        match (a >= 0.0, b <= 0.0, c >= 0.0, d <= 0.0) {
            _ if is_open(self, other) || is_open(other, self) => Self::LINE,
            (true, _, true, _) => ends((a, c), (b, d)),
            (true, _, _, true) => ends((b, c), (a, d)),
            (_, true, true, _) => ends((a, d), (b, c)),
            (_, true, _, true) => ends((b, d), (a, c)),
            _ => product(a, c).hull(product(a, d)).hull(product(b, c)).hull(product(b, d)),
        }
    }
}
