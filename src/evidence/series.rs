//! From the means of functions of Z at several sample sizes to the Δs, with what the extrapolation in 1/n may miss.

use itertools::Itertools;
use nalgebra::DMatrix;

use crate::numeric::special::normal_quantile;

pub const RESPONSES: usize = 4;

/// The functions of Z whose means hold Δ1, Δ2, Δ3a and Δ3b.
pub fn responses(z: f64) -> [f64; RESPONSES] {
    let third = z * (z * z - 3.0) / 6.0;
    [-z, (1.0 - z * z) / 2.0, third - z, -third]
}

/// Each mean times this power of √n is a series in 1/n, and the Δ is its coefficient of this power of 1/n.
pub const SERIES: [(i32, usize); RESPONSES] = [(1, 0), (2, 0), (1, 1), (3, 0)];

/// A response's mean at one sample size, over the data sets that have an answer.
#[derive(Clone, Copy)]
pub struct Mean {
    pub value: f64,
    pub noise: f64,
    /// What rounding does to every data set alike.
    pub rounding: f64,
    /// The share of data sets that have none.
    pub failing: f64,
}

impl Mean {
    /// How far the data sets with no answer could move it, if they are the most extreme ones.
    fn hidden(self, response: usize) -> f64 {
        let extreme = 0.5 - normal_quantile(self.failing.max(1e-19) / 2.0);
        self.failing * responses(extreme)[response].abs().max(3.0)
    }
}

/// A Δ, with the parts of its error.
#[derive(Clone, Copy)]
pub struct Measured {
    pub value: f64,
    /// From the noise of the means.
    pub noise: f64,
    /// How far the value moves without the lowest rung, which stands for what the extrapolation misses.
    drift: f64,
    /// How far it may yet move, where the rungs close in more slowly than a series in 1/n does.
    pub creep: f64,
    /// What the data sets with no answer could hide.
    pub hidden: f64,
    /// What rounding does that does not average out.
    pub rounding: f64,
}

impl Measured {
    /// The part of the error that more replicates do not lessen.
    pub fn bias(self) -> f64 {
        self.drift.hypot(self.creep).hypot(self.rounding) + self.hidden
    }

    pub fn error(self) -> f64 {
        self.noise.hypot(self.drift).hypot(self.creep).hypot(self.rounding) + self.hidden
    }

    /// The part of its distance from another measurement that their errors do not explain.
    pub fn beyond(self, other: Self) -> f64 {
        ((self.value - other.value).abs() - 3.0 * self.error().hypot(other.error())).max(0.0)
    }

    /// A value that has moved since a measurement on smaller samples may move as far again.
    pub fn after(self, earlier: Self) -> Self {
        Self { creep: self.creep + self.beyond(earlier), ..self }
    }
}

/// What each rung's mean of a response is multiplied by in its Δ.
pub fn weights(sizes: &[usize], response: usize) -> Vec<f64> {
    let ((power, coefficient), top) = (SERIES[response], sizes[sizes.len() - 1] as f64);
    let inverse =
        DMatrix::from_fn(sizes.len(), sizes.len(), |rung, degree| (top / sizes[rung] as f64).powi(degree as i32))
            .try_inverse()
            .expect("the sizes differ");
    sizes
        .iter()
        .enumerate()
        .map(|(rung, n)| inverse[(coefficient, rung)] * top.powi(coefficient as i32) * (*n as f64).sqrt().powi(power))
        .collect()
}

/// The sizes rise by a fixed ratio, and are at least two more than the Δ needs.
pub fn extrapolate(sizes: &[usize], response: usize, means: &[Mean]) -> Measured {
    let count = sizes.len();
    let of_rungs =
        |from: usize, to: usize| [vec![0.0; from], weights(&sizes[from..to], response), vec![0.0; count - to]].concat();
    let parts = |weights: &[f64], part: &dyn Fn(&Mean) -> f64| {
        weights.iter().zip(means).map(|(weight, mean)| weight * part(mean)).collect_vec()
    };
    let value = |weights: &[f64]| parts(weights, &|mean| mean.value).iter().sum::<f64>();
    let spread = |weights: &[f64], part: fn(&Mean) -> f64| parts(weights, &part).into_iter().fold(0.0, f64::hypot);

    // In a series in 1/n, each step between plain estimates is the one before over the ratio. A term in 1/√n, the
    // least that could be missed, shrinks by the ratio's root. What exceeds the mean of the two rates is summed to its end.
    let (ratio, needed) = (sizes[1] as f64 / sizes[0] as f64, SERIES[response].1 + 1);
    let [low, middle, high] = [2, 1, 0].map(|below| of_rungs(count - below - needed, count - below));
    let difference = |from: &[f64], to: &[f64]| from.iter().zip(to).map(|(a, b)| b - a).collect_vec();
    let [earlier, later] = [difference(&low, &middle), difference(&middle, &high)];
    let excess = value(&later).abs()
        - ratio.powf(-0.75) * value(&earlier).abs()
        - 3.0 * spread(&later, |mean| mean.noise + mean.rounding);

    // One step of the extrapolation can be small by accident, so a long ladder's step before it counts too. A short
    // one cannot see how fast its steps shrink, and heavy tails slow them, so what stands out of the noise counts twice.
    let all = of_rungs(0, count);
    let [last, before] = [0, 1].map(|from| difference(&of_rungs(from + 1, count), &of_rungs(from, count)));
    let step = value(&last).abs();
    let drift = match count > needed + 2 {
        true => step + value(&before).abs() / 8.0,
        false => step + (step - 2.0 * spread(&last, |mean| mean.noise)).max(0.0),
    };
    Measured {
        value: value(&all),
        noise: spread(&all, |mean| mean.noise),
        rounding: spread(&all, |mean| mean.rounding),
        drift,
        creep: excess.max(0.0) * 6.0 / (ratio - 1.0),
        hidden: parts(&all, &|mean| mean.hidden(response)).into_iter().map(f64::abs).sum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Δ2 from a ladder on which n times the mean is `scaled`.
    fn delta2(sizes: &[usize], scaled: fn(f64) -> f64) -> Measured {
        let mean = |n: &usize| Mean { value: scaled(*n as f64) / *n as f64, noise: 1e-12, rounding: 0.0, failing: 0.0 };
        extrapolate(sizes, 1, &sizes.iter().map(mean).collect_vec())
    }

    /// Heavy tails give the moments such a term over a long stretch of sizes.
    #[test]
    fn a_short_ladder_allows_for_a_term_between_two_powers() {
        let slow = delta2(&[48, 192, 768], |n| 0.3 - 2.0 / n + 3.0 / n.powf(1.35));
        assert!((slow.value - 0.3).abs() < slow.error(), "{} ± {}", slow.value, slow.error());
    }

    #[test]
    fn only_a_series_in_one_over_n_has_no_creep() {
        for sizes in [&[24, 96, 384][..], &[48, 96, 192, 384], &[24, 72, 216, 648]] {
            let series = delta2(sizes, |n| 0.3 + 2.0 / n - 5.0 / (n * n));
            assert!(series.creep == 0.0 && (series.value - 0.3).abs() < 1e-9);
            for scaled in [|n| 0.3 + n, |n: f64| 0.3 + n.sqrt(), |n: f64| 0.3 + 1.0 / n.sqrt()] {
                let other = delta2(sizes, scaled);
                assert!((other.value - 0.3).abs() < 2.0 * other.creep, "{} ± {}", other.value, other.creep);
            }
        }
    }
}
