//! Special functions that the libraries lack or name otherwise.

use std::f64::consts::{PI, SQRT_2};

use statrs::function::erf::erfc_inv;

pub fn normal_density(z: f64) -> f64 {
    (-z * z / 2.0).exp() / (2.0 * PI).sqrt()
}

pub fn normal_cdf(z: f64) -> f64 {
    libm::erfc(-z / SQRT_2) / 2.0
}

/// By the asymptotic series where erfc itself would underflow.
pub fn log_erfc(x: f64) -> f64 {
    if x < 25.0 {
        return libm::erfc(x).ln();
    }
    let series = (1..8).rev().fold(1.0, |rest, k| 1.0 - f64::from(2 * k - 1) / (2.0 * x * x) * rest);
    -x * x + (series / (x * PI.sqrt())).ln()
}

pub fn normal_quantile(p: f64) -> f64 {
    if p.is_nan() { p } else { -SQRT_2 * erfc_inv(2.0 * p) }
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
    sum += term / 2.0 + if k == 0 { -x.ln() } else { term * x / f64::from(k) };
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
        assert_relative_eq!(polygamma(0, 1.0), -0.577_215_664_901_532_9, max_relative = 1e-14);
        assert_relative_eq!(polygamma(1, 1.0), PI * PI / 6.0, max_relative = 1e-14);
        assert_relative_eq!(polygamma(3, 1.0), PI.powi(4) / 15.0, max_relative = 1e-14);
    }

    #[test]
    fn the_normal_quantile_inverts_the_far_tail() {
        for z in [-30.0, -8.0, -1.5, 0.3, 3.0] {
            assert_relative_eq!(normal_quantile(normal_cdf(z)), z, max_relative = 1e-12);
        }
    }
}
