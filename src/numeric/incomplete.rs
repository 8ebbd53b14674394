//! The logarithms of the regularized incomplete gamma and beta functions, which keep their digits in both far tails.

use libm::lgamma;

const MAX_TERMS: u32 = 100_000;

/// b₀ + a₁/(b₁ + a₂/(b₂ + …)) by Lentz's method, from the pairs (aₖ, bₖ).
fn continued_fraction(first: f64, pair: impl Fn(f64) -> (f64, f64)) -> f64 {
    let (mut value, mut upper, mut lower) = (first, first, 0.0);
    for (a, b) in (1..MAX_TERMS).map(|k| pair(f64::from(k))) {
        (upper, lower) = (b + a / upper, 1.0 / (b + a * lower));
        value *= upper * lower;
        if (upper * lower - 1.0).abs() < 4e-16 || value.is_nan() {
            return value;
        }
    }
    f64::NAN
}

/// From the logarithm of one tail to that of the tail that is wanted.
fn either(logarithm: f64, is_wanted: bool) -> f64 {
    if is_wanted { logarithm } else { (-logarithm.exp()).ln_1p() }
}

/// The share of the gamma integral that lies above `x`, or below it.
pub fn log_gamma_tail(shape: f64, x: f64, high: bool) -> f64 {
    let front = shape * x.ln() - x - lgamma(shape);
    if !(shape > 0.0 && x >= 0.0) {
        f64::NAN
    } else if x == f64::INFINITY {
        either(f64::NEG_INFINITY, high)
    } else if x < shape + 1.0 {
        let terms = (1..MAX_TERMS).scan(1.0, |term, k| {
            *term *= x / (shape + f64::from(k));
            Some(*term).filter(|term| *term > 1e-17)
        });
        either(front + ((1.0 + terms.sum::<f64>()) / shape).ln(), !high)
    } else {
        either(front - continued_fraction(x + 1.0 - shape, |k| (k * (shape - k), x + 2.0 * k + 1.0 - shape)).ln(), high)
    }
}

/// The share of the beta integral that lies below `x`. The `rest` is 1 − x.
pub fn log_beta_tail(a: f64, b: f64, x: f64, rest: f64) -> f64 {
    if !(a > 0.0 && b > 0.0 && x >= 0.0 && rest >= 0.0) {
        return f64::NAN;
    }
    let is_low = x < (a + 1.0) / (a + b + 2.0);
    let (a, b, x, rest) = if is_low { (a, b, x, rest) } else { (b, a, rest, x) };
    let pair = |k: f64| {
        let m = (k / 2.0).floor();
        let above = if k == 2.0 * m { m * (b - m) } else { -(a + m) * (a + b + m) };
        (above * x / ((a + k - 1.0) * (a + k)), 1.0)
    };
    let front = a * x.ln() + b * rest.ln() + lgamma(a + b) - lgamma(a) - lgamma(b);
    either(front - (a * continued_fraction(1.0, pair)).ln(), is_low)
}

/// The share of the integral of (1 + t²)^(−shape − 1/2) that lies above `x`.
pub fn log_student_tail(shape: f64, x: f64) -> f64 {
    let outside = log_beta_tail(shape, 0.5, 1.0 / (1.0 + x * x), 1.0 / (1.0 + 1.0 / (x * x)));
    either(outside - std::f64::consts::LN_2, x > 0.0)
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    /// From R's `pgamma`, `pbeta` and `pt` with `log.p`.
    #[test]
    fn both_far_tails_keep_their_digits() {
        let pairs = [
            (log_gamma_tail(2.5, 1.0, true), -0.1635252755947),
            (log_gamma_tail(2.5, 900.0, true), -890.0794245223),
            (log_gamma_tail(0.01, 1e-30, false), -0.6850852199521),
            (log_gamma_tail(5000.0, 4000.0, false), -119.2898273637),
            (log_gamma_tail(5000.0, 5100.0, true), -2.534153016424),
            (log_gamma_tail(3.0, 40.0, false), -3.5728659287e-15),
            (log_beta_tail(2.0, 3.5, 0.25, 0.75), -1.155308445023),
            (log_beta_tail(2.0, 3.5, 0.875, 0.125), -0.002809236449199),
            (log_beta_tail(3000.0, 2000.0, 0.5, 0.5), -104.2710677245),
            (log_student_tail(2.0, 0.3), -1.236425134644),
            (log_student_tail(2.0, -5.0), -0.0002810412997647),
            (log_student_tail(50.0, 1e+09), -2075.550607279),
        ];
        pairs.into_iter().for_each(|(own, wanted)| assert_relative_eq!(own, wanted, max_relative = 1e-10));
    }
}
