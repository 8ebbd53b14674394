//! Special functions that the libraries lack or name otherwise.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, PI, SQRT_2, TAU};
use std::sync::LazyLock;

use statrs::function::erf::erfc_inv;

use super::lanes::{exp, log, vectorized};
use super::{LANES, Row};

pub fn normal_density(z: f64) -> f64 {
    (-z * z / 2.0).exp() / (2.0 * PI).sqrt()
}

pub fn normal_cdf(z: f64) -> f64 {
    libm::erfc(-z / SQRT_2) / 2.0
}

/// The Chebyshev coefficients of log(erfc(x)·exp(x²)/t), in t = 2/(2 + x) from 0 to 1.
static SCALED_ERFC: LazyLock<[f64; 28]> = LazyLock::new(|| {
    let angles: [f64; 48] = std::array::from_fn(|node| PI * (node as f64 + 0.5) / 48.0);
    let value = |angle: &f64| {
        let t = (angle / 2.0).cos().powi(2);
        let x = 2.0 / t - 2.0;
        let fraction = || (1..200).rev().fold(x, |rest, k| x + f64::from(k) / 2.0 / rest) * PI.sqrt();
        (if x < 2.0 { libm::erfc(x) * (x * x).exp() } else { fraction().recip() } / t).ln()
    };
    let sum = |degree: usize| angles.iter().map(|angle| value(angle) * (degree as f64 * angle).cos()).sum::<f64>();
    std::array::from_fn(|degree| sum(degree) / if degree == 0 { 48.0 } else { 24.0 })
});

vectorized! {
    /// It does not underflow. Its error is 1e-15, or that share of it where it is large.
    pub fn log_erfc(x: &Row) -> Row {
        let [t, scaled] = scaled_erfc(x);
        Row::from_fn(|lane| {
            let scaled = scaled[lane] - x[lane] * x[lane];
            if x[lane] < 0.0 { log(2.0 - t[lane] * exp(scaled)) } else { log(t[lane]) + scaled }
        })
    }
}

/// The t and the s for which erfc|x| is t·exp(s − x²).
#[inline(always)]
fn scaled_erfc(x: &Row) -> [Row; 2] {
    // As many lanes as stay in registers.
    const GROUP: usize = 16;
    let (t, coefficients, mut scaled) = (Row::from_fn(|lane| 2.0 / (2.0 + x[lane].abs())), &*SCALED_ERFC, Row::ZERO);
    for (t, scaled) in t.as_chunks::<GROUP>().0.iter().zip(scaled.as_chunks_mut::<GROUP>().0) {
        let [mut last, mut before, mut twice] = [[0.0; GROUP]; 3];
        for lane in 0..GROUP {
            twice[lane] = 4.0 * t[lane] - 2.0;
        }
        for coefficient in coefficients[1..].iter().rev() {
            for lane in 0..GROUP {
                (last[lane], before[lane]) = (twice[lane].mul_add(last[lane], coefficient - before[lane]), last[lane]);
            }
        }
        for lane in 0..GROUP {
            scaled[lane] = (twice[lane] / 2.0).mul_add(last[lane], coefficients[0] - before[lane]);
        }
    }
    [t, scaled]
}

vectorized! {
    /// Φ(−|z|) and φ(z).
    pub fn normal_tails_and_densities(z: &Row) -> [Row; 2] {
        let ([t, scaled], [mut tails, mut densities]) = (scaled_erfc(&Row::from_fn(|lane| z[lane] * FRAC_1_SQRT_2)), [Row::ZERO; 2]);
        for lane in 0..LANES {
            let bell = exp(-z[lane] * z[lane] / 2.0);
            (tails[lane], densities[lane]) = (t[lane] * exp(scaled[lane]) * bell / 2.0, bell * TAU.sqrt().recip());
        }
        [tails, densities]
    }
}

/// Φ(−|z|).
pub fn normal_tails(z: &Row) -> Row {
    normal_tails_and_densities(z)[0]
}

vectorized! {
    /// Its inverse, to 1e-10: Hastings' approximation, and one step of Halley's method on the logarithm.
    pub fn normal_scores(tails: &Row) -> Row {
        let wanted = Row::from_fn(|lane| log(tails[lane]));
        let z = Row::from_fn(|lane| {
            let t = (-2.0 * wanted[lane]).sqrt();
            t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
        });
        let logs = log_erfc(&Row::from_fn(|lane| z[lane] / SQRT_2));
        Row::from_fn(|lane| {
            let (z, logarithm) = (z[lane], logs[lane] - LN_2);
            let (excess, hazard) = (logarithm - wanted[lane], exp(-z * z / 2.0 - logarithm) / (2.0 * PI).sqrt());
            if tails[lane] == 0.0 { f64::INFINITY } else { z + excess / (hazard + excess * (hazard - z) / 2.0) }
        })
    }
}

pub fn normal_quantile(p: f64) -> f64 {
    if (0.0..=1.0).contains(&p) { -SQRT_2 * erfc_inv(2.0 * p) } else { f64::NAN }
}

/// The Bernoulli numbers B₂, B₄, …
pub const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];

/// The derivative of this order of the digamma function: recurrence, then the asymptotic series.
pub fn polygamma(order: u8, mut x: f64) -> f64 {
    if x.is_nan() || x < -1e4 {
        return f64::NAN;
    }
    let k = i32::from(order);
    let factorial: f64 = (1..=k).map(f64::from).product();
    let mut sum = 0.0;
    while x < f64::from(12 + 2 * k) {
        sum += factorial / x.powi(k + 1);
        x += 1.0;
    }
    let mut term = factorial / x.powi(k + 1);
    sum += term / 2.0 + if k == 0 { -x.ln() } else { factorial / f64::from(k) / x.powi(k) };
    for (j, bernoulli) in (1..).zip(BERNOULLI) {
        let rising = if j == 1 { f64::from(k + 1) * x } else { f64::from((2 * j + k - 1) * (2 * j + k - 2)) };
        term *= rising / (f64::from(2 * j * (2 * j - 1)) * x * x);
        sum += bernoulli * term;
    }
    if k % 2 == 0 { -sum } else { sum }
}

/// The p-value of a Kolmogorov distance between distribution functions, for an effective sample size.
pub fn kolmogorov_p_value(distance: f64, size: f64) -> f64 {
    let scaled = (distance * size.sqrt()).max(0.2);
    let term = |k: i32| 2.0 * (-1f64).powi(k - 1) * (-2.0 * (f64::from(k) * scaled).powi(2)).exp();
    (1..=100).map(term).sum::<f64>().clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn polygamma_at_one_gives_euler_and_zeta_values() {
        assert_relative_eq!(polygamma(0, 1.0), -std::f64::consts::EULER_GAMMA, max_relative = 1e-14);
        assert_relative_eq!(polygamma(1, 1.0), PI * PI / 6.0, max_relative = 1e-14);
        assert_relative_eq!(polygamma(3, 1.0), PI.powi(4) / 15.0, max_relative = 1e-14);
    }

    #[test]
    fn the_logarithm_of_erfc_goes_on_where_erfc_underflows() {
        let x = Row::from_fn(|lane| (lane as f64 - 20.3) * 0.6);
        for (x, own) in x.iter().zip(log_erfc(&x).iter()) {
            assert_relative_eq!(*own, libm::erfc(*x).ln(), epsilon = 1e-14, max_relative = 1e-14);
        }
        assert_relative_eq!(log_erfc(&Row::splat(100.0))[0], -10_005.177_585_122_665, max_relative = 1e-14);
    }

    #[test]
    fn rows_of_normal_tails_and_scores_are_the_plain_ones() {
        let z = Row::from_fn(|lane| (lane as f64 / 10.5).powi(2));
        let (tails, scores) = (normal_tails(&z), normal_scores(&Row(z.map(|z| normal_cdf(-z)))));
        for lane in 0..z.len() {
            assert_relative_eq!(tails[lane], normal_cdf(-z[lane]), max_relative = 1e-12);
            assert_relative_eq!(scores[lane], z[lane], epsilon = 1e-10);
        }
    }

    #[test]
    fn the_normal_quantile_inverts_the_far_tail() {
        for z in [-30.0, -8.0, -1.5, 0.3, 3.0] {
            assert_relative_eq!(normal_quantile(normal_cdf(z)), z, max_relative = 1e-12);
        }
    }
}
