//! Polynomials of degree 15 on [−1, 1], through Chebyshev points that include both ends.

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::LazyLock;

pub const POINTS: usize = 16;
pub type Samples = [f64; POINTS];

pub struct Rule {
    pub nodes: Samples,
    pub weights: Samples,
    /// Row k takes samples to the coefficient of the k-th Chebyshev polynomial.
    pub analysis: [Samples; POINTS],
    /// Row k holds the k-th Chebyshev polynomial in powers.
    powers: [Samples; POINTS],
}

pub static RULE: LazyLock<Rule> = LazyLock::new(|| {
    let last = (POINTS - 1) as f64;
    let angle = |j: usize| PI * (1.0 - j as f64 / last);
    let halved = |j: usize| if j == 0 || j == POINTS - 1 { 0.5 } else { 1.0 };
    let analysis: [Samples; POINTS] =
        from_fn(|k| from_fn(|j| 2.0 / last * halved(j) * halved(k) * (k as f64 * angle(j)).cos()));
    let weights = from_fn(|j| (0..POINTS).step_by(2).map(|k| analysis[k][j] * 2.0 / (1.0 - (k * k) as f64)).sum());
    let mut powers = [[0.0; POINTS]; POINTS];
    (powers[0][0], powers[1][1]) = (1.0, 1.0);
    for k in 2..POINTS {
        powers[k] = from_fn(|j| if j > 0 { 2.0 * powers[k - 1][j - 1] } else { 0.0 } - powers[k - 2][j]);
    }
    Rule { nodes: from_fn(|j| angle(j).cos()), weights, analysis, powers }
});

#[inline(always)]
pub fn dot(a: &Samples, b: &Samples) -> f64 {
    let quarter = |j: usize| (a[j] * b[j] + a[j + 4] * b[j + 4]) + (a[j + 8] * b[j + 8] + a[j + 12] * b[j + 12]);
    (quarter(0) + quarter(2)) + (quarter(1) + quarter(3))
}

impl Rule {
    /// The polynomial through the samples, at one point, by the barycentric formula.
    #[inline(always)]
    pub fn interpolate(&self, samples: &Samples, u: f64) -> f64 {
        let weight = |j: usize| {
            (if j.is_multiple_of(2) { 1.0 } else { -1.0 }) * if j == 0 || j == POINTS - 1 { 0.5 } else { 1.0 }
        };
        let shares: Samples = from_fn(|j| weight(j) / (u - self.nodes[j] + 1e-200));
        dot(&shares, samples) / dot(&shares, &[1.0; POINTS])
    }

    /// The size of the last two coefficients: an estimate of the interpolation error.
    #[inline(always)]
    pub fn roughness(&self, samples: &Samples) -> f64 {
        dot(&self.analysis[POINTS - 1], samples).abs() + dot(&self.analysis[POINTS - 2], samples).abs()
    }
}

/// A polynomial by its coefficients of 1, u, u², …
#[derive(Clone, Copy)]
pub struct Polynomial(pub Samples);

impl Polynomial {
    pub fn through(samples: &Samples) -> Self {
        let rule = &*RULE;
        let mut sum = [0.0; POINTS];
        for (analysis, powers) in rule.analysis.iter().zip(&rule.powers) {
            let coefficient = dot(analysis, samples);
            sum = from_fn(|j| sum[j] + coefficient * powers[j]);
        }
        Self(sum)
    }

    pub fn at(&self, u: f64) -> f64 {
        dot(&self.0, &powers(u))
    }

    /// The integral from 0 to `u`.
    pub fn area(&self, u: f64) -> f64 {
        u * dot(&from_fn(|k| self.0[k] * (1.0 / (k + 1) as f64)), &powers(u))
    }
}

#[inline(always)]
pub fn powers(u: f64) -> Samples {
    let square = u * u;
    let (low, fourth) = ([1.0, u, square, square * u], square * square);
    let high = [1.0, fourth, fourth * fourth, fourth * fourth * fourth];
    let mut all = [0.0; POINTS];
    for k in 0..POINTS {
        all[k] = low[k % 4] * high[k / 4];
    }
    all
}
