//! Rows of numbers, and the branch-free `exp` and `log` that let loops over them vectorize.

use std::f64::consts::{LN_2, LOG2_E, PI};
use std::ops::{Deref, DerefMut};

use super::Real;

pub const LANES: usize = 64;

/// Compiles a function once per instruction set, and picks one at run time.
macro_rules! vectorized {
    ($($item:tt)*) => {
        #[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx512bw+avx2+fma", "x86_64+avx2+fma"))]
        $($item)*
    };
}
pub(crate) use vectorized;

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Row<T = f64>(pub [T; LANES]);

impl<T> Deref for Row<T> {
    type Target = [T; LANES];
    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Row<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Row {
    pub const ZERO: Row = Row::splat(0.0);

    #[inline(always)]
    pub const fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn from_fn(value: impl FnMut(usize) -> f64) -> Self {
        let mut row = Self::ZERO;
        row.set(value);
        row
    }

    /// Up to 64 values, the last repeated to fill the row.
    pub fn padded(values: &[f64]) -> Self {
        Self::from_fn(|lane| values[lane.min(values.len() - 1)])
    }
}

impl<T: Real> Row<T> {
    #[inline(always)]
    pub fn filled(value: f64) -> Self {
        Self([T::of(value); LANES])
    }

    /// In another precision.
    #[inline(always)]
    pub fn to<U: Real>(self) -> Row<U> {
        let mut row = Row::filled(0.0);
        row.set(|lane| U::of(self[lane].wide()));
        row
    }

    #[inline(always)]
    pub fn set(&mut self, mut value: impl FnMut(usize) -> T) {
        self.update(|lane, _| value(lane));
    }

    #[inline(always)]
    pub fn update(&mut self, mut change: impl FnMut(usize, T) -> T) {
        #[expect(
            clippy::needless_range_loop,
            reason = "an iterator may be compiled apart, without the wide instructions"
        )]
        for lane in 0..LANES {
            self.0[lane] = change(lane, self.0[lane]);
        }
    }
}

/// Sums that carry their rounding errors along, by Kahan's method.
#[derive(Clone)]
pub struct Compensated {
    pub sums: Row,
    excess: Row,
}

impl Default for Compensated {
    fn default() -> Self {
        Self { sums: Row::ZERO, excess: Row::ZERO }
    }
}

impl Compensated {
    #[inline(always)]
    pub fn add(&mut self, terms: &Row) {
        for lane in 0..LANES {
            let term = terms[lane] - self.excess[lane];
            let sum = self.sums[lane] + term;
            self.excess[lane] = if sum.is_finite() { (sum - self.sums[lane]) - term } else { 0.0 };
            self.sums[lane] = sum;
        }
    }
}

/// A row, or one number that stands for every lane.
pub trait Operand<T = f64>: Copy + Send + Sync {
    fn at(&self, lane: usize) -> T;
}

impl<T: Real> Operand<T> for T {
    #[inline(always)]
    fn at(&self, _: usize) -> T {
        *self
    }
}

impl<T: Real> Operand<T> for Row<T> {
    #[inline(always)]
    fn at(&self, lane: usize) -> T {
        self.0[lane]
    }
}

/// A bit for each lane that passes the test.
#[inline(always)]
pub fn bits(test: impl Fn(usize) -> bool) -> u64 {
    let mut bits = 0;
    for lane in 0..LANES {
        bits |= u64::from(test(lane)) << lane;
    }
    bits
}

/// How many lanes pass the test.
#[inline(always)]
pub fn how_many(test: impl Fn(usize) -> bool) -> u64 {
    let mut count = 0;
    for lane in 0..LANES {
        count += u64::from(test(lane));
    }
    count
}

/// Adding this rounds a number to an integer, which then stands in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;

const INVERSE_FACTORIALS: [f64; 14] = {
    let (mut table, mut k) = ([1.0; 14], 1);
    while k < 14 {
        table[k] = table[k - 1] / k as f64;
        k += 1;
    }
    table
};

/// e^x for |x| < 708, from the reduced argument and a series of this degree.
#[inline(always)]
fn exp_within<const DEGREE: usize>(x: f64, ln_2_rest: Option<f64>) -> f64 {
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let k = shifted - ROUNDER;
    let r = k.mul_add(-LN_2, x);
    let r = ln_2_rest.map_or(r, |rest| k.mul_add(-rest, r));
    let mut series = INVERSE_FACTORIALS[DEGREE];
    for power in (0..DEGREE).rev() {
        series = series.mul_add(r, INVERSE_FACTORIALS[power]);
    }
    f64::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 52))
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let value = if x >= -708.0 { exp_within::<13>(x, Some(LN_2_REST)) } else { 0.0 };
    if x <= 709.0 { value } else { x * f64::INFINITY }
}

/// e^x to 3e-10. It is 0 below e^−230, and too large to use above e^700 or for NaN.
#[inline(always)]
pub fn rough_exp(x: f64) -> f64 {
    let value = exp_within::<8>(if x < 700.0 { x } else { 700.0 }, None);
    if x < -230.0 { 0.0 } else { value }
}

/// The logarithm, with subnormal numbers taken as 0.
#[inline(always)]
pub fn log(x: f64) -> f64 {
    const ROOT_HALF: u64 = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - ROOT_HALF);
    let exponent = f64::from_bits(ROUNDER.to_bits() | (biased >> 52)) - (ROUNDER + 1023.0);
    let mantissa = f64::from_bits((biased & ((1 << 52) - 1)) + ROOT_HALF);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 2.0f64 / 21.0;
    for k in (0..10).rev() {
        series = series.mul_add(s * s, 2.0 / f64::from(2 * k + 1));
    }
    let value = exponent.mul_add(LN_2, s * series);
    let value = if x < f64::MIN_POSITIVE { f64::NEG_INFINITY } else { value };
    let value = if x < f64::INFINITY { value } else { x };
    if x < 0.0 { f64::NAN } else { value }
}

#[inline(always)]
pub fn expm1(x: f64) -> f64 {
    let mut series = 0f64;
    for power in (1..INVERSE_FACTORIALS.len()).rev() {
        series = series.mul_add(x, INVERSE_FACTORIALS[power]);
    }
    if x.abs() < 0.3 { x * series } else { exp(x) - 1.0 }
}

/// What rounding takes from 1 + x is given back, over nearly that sum.
#[inline(always)]
pub fn log1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    log(sum) + if x.abs() < 0.5 { (x - (sum - 1.0)) * (1.0 - x) } else { 0.0 }
}

/// tan(πx) for |x| < ½.
#[inline(always)]
fn tan_pi(x: f64) -> f64 {
    let sine = |x: f64| {
        let (angle, mut series) = (PI * x, 1f64);
        for k in (1..12).rev() {
            series = (series * angle * angle).mul_add(-1.0 / f64::from(2 * k * (2 * k + 1)), 1.0);
        }
        angle * series
    };
    sine(x) / sine(0.5 - x.abs())
}

vectorized! {
    pub fn tan_pi_row(row: &Row) -> Row {
        Row::from_fn(|lane| tan_pi(row[lane]))
    }
}

vectorized! {
    pub fn exp_row(row: &Row) -> Row {
        Row::from_fn(|lane| exp(row[lane]))
    }
}

vectorized! {
    pub fn log_row(row: &Row) -> Row {
        Row::from_fn(|lane| log(row[lane]))
    }
}
