//! Tests that scores are independent and standard normal. Each p-value is two-sided, and NaN where the test does not apply.
//!
//! Fitting parameters draws the scores toward their law, which only raises these p-values. The exceptions are a spread that
//! is too small and a correlation, which give up a degree of freedom for each parameter.

use itertools::Itertools;
use statrs::distribution::{ChiSquared, ContinuousCDF, StudentsT};

use super::special::{normal_cdf, normal_quantile};

/// What a test measured, and its p-value.
#[derive(Clone, Copy)]
pub struct Test {
    pub value: f64,
    pub p: f64,
}

impl Test {
    fn of_score(value: f64, z: f64) -> Self {
        Self { value, p: 2.0 * normal_cdf(-z.abs()) }
    }

    fn only_if(self, applies: bool) -> Self {
        Self { p: if applies { self.p } else { f64::NAN }, ..self }
    }
}

pub struct Scores<'a> {
    values: &'a [f64],
    n: f64,
    /// Their number, less that of the fitted parameters.
    free: f64,
    mean: f64,
}

impl<'a> Scores<'a> {
    pub fn new(values: &'a [f64], parameters: usize) -> Self {
        let n = values.len() as f64;
        Self { values, n, free: n - parameters as f64, mean: values.iter().sum::<f64>() / n }
    }

    fn moment(&self, order: i32) -> f64 {
        self.values.iter().map(|value| (value - self.mean).powi(order)).sum::<f64>() / self.n
    }

    /// The mean.
    pub fn centre(&self) -> Test {
        Test::of_score(self.mean, self.mean * self.n.sqrt())
    }

    /// The standard deviation. A few rounded values may well be equal, so a small one counts only in a larger sample.
    pub fn spread(&self) -> Test {
        let squares = self.n * self.moment(2);
        let above = ChiSquared::new(self.n - 1.0).map_or(f64::NAN, |law| law.sf(squares));
        let below = ChiSquared::new(self.free - 1.0).ok().filter(|_| self.free > 5.0).map(|law| law.cdf(squares));
        Test { value: (squares / (self.n - 1.0)).sqrt(), p: 2.0 * below.map_or(above, |below| below.min(above)) }
    }

    /// One score, allowing for its being the farthest out.
    pub fn extreme(&self, score: f64) -> Test {
        Test { value: score, p: self.n * Test::of_score(score, score).p }
    }

    /// By the transformation of D'Agostino (1970).
    pub fn skewness(&self) -> Test {
        let (n, value) = (self.n, self.moment(3) / self.moment(2).powf(1.5));
        let standard = value * ((n + 1.0) * (n + 3.0) / (6.0 * (n - 2.0))).sqrt();
        let kurtosis =
            3.0 * (n * n + 27.0 * n - 70.0) * (n + 1.0) * (n + 3.0) / ((n - 2.0) * (n + 5.0) * (n + 7.0) * (n + 9.0));
        let w2 = (2.0 * (kurtosis - 1.0)).sqrt() - 1.0;
        let z = (standard * ((w2 - 1.0) / 2.0).sqrt()).asinh() / (w2.ln() / 2.0).sqrt();
        Test::of_score(value, z).only_if(self.free >= 8.0)
    }

    /// The excess over 3, by the transformation of Anscombe and Glynn (1983).
    pub fn kurtosis(&self) -> Test {
        let (n, value) = (self.n, self.moment(4) / self.moment(2).powi(2));
        let variance = 24.0 * n * (n - 2.0) * (n - 3.0) / ((n + 1.0).powi(2) * (n + 3.0) * (n + 5.0));
        let standard = (value - 3.0 * (n - 1.0) / (n + 1.0)) / variance.sqrt();
        let skewness = 6.0 * (n * n - 5.0 * n + 2.0) / ((n + 7.0) * (n + 9.0))
            * (6.0 * (n + 3.0) * (n + 5.0) / (n * (n - 2.0) * (n - 3.0))).sqrt();
        let a = 6.0 + 8.0 / skewness * (2.0 / skewness + (1.0 + 4.0 / skewness.powi(2)).sqrt());
        let root = ((1.0 - 2.0 / a) / (1.0 + standard * (2.0 / (a - 4.0)).sqrt()).max(0.0)).cbrt();
        let z = (1.0 - 2.0 / (9.0 * a) - root) / (2.0 / (9.0 * a)).sqrt();
        // That overstates a flat sample's rarity, by less than this factor.
        let z = if z < 0.0 { z / 1.15 } else { z };
        Test::of_score(value - 3.0, z).only_if(self.free >= 20.0 && !value.is_nan())
    }

    /// The largest gap between their distribution function and the normal one, with Massart's bound.
    pub fn distance(&self) -> Test {
        let sorted = self.values.iter().copied().sorted_by(f64::total_cmp).enumerate();
        let gaps = sorted.map(|(rank, score)| (normal_cdf(score) - (rank as f64 + 0.5) / self.n).abs());
        let value = gaps.fold(0.0, f64::max) + 0.5 / self.n;
        Test { value, p: 2.0 * (-2.0 * self.n * value * value).exp() }
    }

    /// The largest share of them that are equal.
    pub fn tied_share(&self) -> f64 {
        self.values.iter().map(|value| value.to_bits()).counts().into_values().max().unwrap_or(0) as f64 / self.n
    }

    /// Their correlation with numbers that are independent of them.
    pub fn correlation(&self, other: &[f64]) -> Test {
        let (value, freedom) = (correlation(self.values, other), self.free - 2.0);
        let t = value.abs() * (freedom / (1.0 - value * value).max(1e-15)).sqrt();
        let law = StudentsT::new(0.0, 1.0, freedom).ok().filter(|_| freedom >= 4.0 && !t.is_nan());
        Test { value, p: law.map_or(f64::NAN, |law| 2.0 * law.sf(t)) }
    }

    /// Their correlation with the part of a covariate's square that no line explains.
    pub fn curvature(&self, covariate: &[f64]) -> Test {
        let line = standardized(covariate);
        let slope = line.iter().map(|x| x.powi(3)).sum::<f64>() / self.n;
        let bend = line.iter().map(|x| x * x - slope * x - 1.0).collect_vec();
        self.correlation(&bend).only_if(bend.iter().any(|value| value.abs() > 1e-6))
    }

    /// The rank correlation of their sizes with a covariate.
    pub fn spread_trend(&self, covariate: &[f64]) -> Test {
        let sizes = self.values.iter().map(|value| value.abs()).collect_vec();
        let scores = ranks(&sizes).into_iter().map(normal_quantile).collect_vec();
        let value = correlation(&scores, &ranks(covariate));
        Test::of_score(value, value * (self.free - 1.0).sqrt()).only_if(self.free >= 8.0)
    }
}

/// The likelihood-ratio test of counts in cells, each with how often it was seen and is expected.
pub fn frequencies(cells: &[(f64, f64)]) -> Test {
    let term = |(seen, expected): &(f64, f64)| if *seen > 0.0 { 2.0 * seen * (seen / expected).ln() } else { 0.0 };
    let value: f64 = cells.iter().map(term).sum();
    let law = ChiSquared::new(cells.len() as f64 - 1.0).ok().filter(|_| value.is_finite());
    Test { value, p: law.map_or(f64::NAN, |law| law.sf(value)) }
}

fn standardized(values: &[f64]) -> Vec<f64> {
    let shifted = values.iter().map(|value| value - values[0]).collect_vec();
    let own = Scores::new(&shifted, 0);
    let sd = own.moment(2).sqrt();
    shifted.iter().map(|value| (value - own.mean) / sd).collect()
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    standardized(a).into_iter().zip(standardized(b)).map(|(a, b)| a * b).sum::<f64>() / a.len() as f64
}

/// Within (0, 1). Equal values share their mean rank.
fn ranks(values: &[f64]) -> Vec<f64> {
    let order = (0..values.len()).sorted_unstable_by(|a, b| values[*a].total_cmp(&values[*b])).collect_vec();
    let (mut ranks, mut before) = (vec![0.0; values.len()], 0.0);
    for equal in order.chunk_by(|a, b| values[*a] == values[*b]) {
        let rank = (before + (equal.len() as f64 + 1.0) / 2.0) / (values.len() as f64 + 1.0);
        equal.iter().for_each(|index| ranks[*index] = rank);
        before += equal.len() as f64;
    }
    ranks
}
