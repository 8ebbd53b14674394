//! Sums of waves at equally spaced frequencies and any angles, by spreading each angle on an even grid for an FFT.

use std::f64::consts::{PI, TAU};

use rustfft::FftPlanner;
use rustfft::num_complex::Complex;

/// A weight is spread this many places to either side, which leaves an error near 1e-11.
const SPREAD: usize = 12;

/// Σ weight·exp(i·(k + ½)·angle) over the pairs of an angle and a weight, for each k below `count`.
pub fn waves(pairs: impl Iterator<Item = (f64, f64)>, count: usize) -> Vec<Complex<f64>> {
    let (size, middle) = ((2 * count).max(4 * SPREAD).next_power_of_two(), count / 2);
    // The spreading kernel is exp(−sharpness·d²) at d places, as Greengard and Lee choose it for twice the frequencies.
    let sharpness = 0.75 * PI / SPREAD as f64;
    let bell: [f64; 2 * SPREAD] =
        std::array::from_fn(|step| (-sharpness * (step as f64 - (SPREAD - 1) as f64).powi(2)).exp());
    let mut grid = vec![Complex::ZERO; size];
    for (angle, weight) in pairs {
        let place = (angle / TAU).rem_euclid(1.0) * size as f64;
        let (rest, first) = (place.fract(), place as usize + size + 1 - SPREAD);
        let height = weight * (-sharpness * rest * (rest + 2.0 * (SPREAD - 1) as f64)).exp();
        let (mut wave, growth) =
            (Complex::from_polar(height, (middle as f64 + 0.5) * angle), (2.0 * sharpness * rest).exp());
        for (step, bell) in bell.iter().enumerate() {
            grid[(first + step) & (size - 1)] += wave * bell;
            wave *= growth;
        }
    }
    FftPlanner::new().plan_fft_inverse(size).process(&mut grid);
    let unspread = |k: usize| {
        let frequency = PI * (k as f64 - middle as f64) / size as f64;
        grid[(k + size - middle) % size] * (sharpness / PI).sqrt() * (frequency * frequency / sharpness).exp()
    };
    (0..count).map(unspread).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::expr::tests::seeded(30))]

        #[test]
        fn the_sums_are_the_plain_ones(pairs in prop::collection::vec((-9.0..9.0f64, 0.0..0.1f64), 1..20), count in 1usize..1100) {
            for (k, value) in waves(pairs.iter().copied(), count).into_iter().enumerate() {
                let plain: Complex<f64> = pairs.iter().map(|(angle, weight)| Complex::from_polar(*weight, (k as f64 + 0.5) * angle)).sum();
                prop_assert!((value - plain).norm() < 2e-11, "{k}: {value}, not {plain}");
            }
        }
    }
}
