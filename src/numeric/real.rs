//! The two precisions that a grid may work in. Single precision has twice the lanes in each instruction.

use std::f32::consts::{LN_2, LOG2_E};

use super::lanes::rough_exp;

/// The polynomial of degree 5 that is 1 at 0 and closest to e^x for |x| < ln 2 / 2, to a share of 1e-7.
const SERIES: [f32; 6] = [1.0, 0.999_999_7, 0.499_991_5, 0.166_676_36, 0.041_897_93, 0.008_290_315];

pub trait Real: num_traits::Float + Send + Sync + 'static {
    const IS_SINGLE: bool;
    /// Keeps a quotient finite, and is lost beside any density that matters.
    const TINY: Self;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    /// e^x to what a density needs. It is 0 far below 1, and too large to use far above it or for NaN.
    fn rough_exp(self) -> Self;
}

impl Real for f64 {
    const IS_SINGLE: bool = false;
    const TINY: Self = 1e-300;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }

    #[inline(always)]
    fn rough_exp(self) -> Self {
        rough_exp(self)
    }
}

impl Real for f32 {
    const IS_SINGLE: bool = true;
    const TINY: Self = 1e-34;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        f64::from(self)
    }

    #[inline(always)]
    fn rough_exp(self) -> Self {
        const ROUNDER: f32 = 12_582_912.0;
        // At the upper limit the exponent's bits are those of infinity.
        let held = if self < 128.0 * LN_2 { self } else { 128.0 * LN_2 };
        let shifted = held.mul_add(LOG2_E, ROUNDER);
        let rest = (shifted - ROUNDER).mul_add(-LN_2, held);
        let mut series = SERIES[5];
        for power in (0..5).rev() {
            series = series.mul_add(rest, SERIES[power]);
        }
        let value = f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23));
        if self < -55.0 { 0.0 } else { value }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_single_exponential_is_close_and_overflows() {
        for x in (-5400..8000).map(|step| step as f32 / 99.7) {
            assert!((x.rough_exp().wide() / x.wide().exp() - 1.0).abs() < 5e-7, "{x}");
        }
        assert_eq!([-60.0, 90.0, f32::NAN].map(f32::rough_exp), [0.0, f32::INFINITY, f32::INFINITY]);
    }
}
