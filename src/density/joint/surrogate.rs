//! A polynomial that stands in for a costly part of a log density, which is smooth over the density's width.
//!
//! It goes through a grid of Gauss–Hermite nodes in the standard scores, so it is closest where the mass is.

use std::num::NonZeroUsize;
use std::sync::Arc;

use gauss_quad::GaussHermite;
use itertools::Itertools;
use nalgebra::DMatrix;

use crate::numeric::Row;
use crate::numeric::lanes::vectorized;

/// The scores of a study's densities, pooled over its data sets, have this variance.
const VARIANCE: f64 = 2.0;
/// The polynomial is followed this many widths out.
pub const RADIUS: f64 = 9.5;
/// The counts of nodes in each dimension that are tried.
const COUNTS: [usize; 10] = [4, 5, 6, 8, 10, 12, 15, 18, 22, 26];
const MAX_NODES: usize = 6000;

/// The nodes, and what takes values there to coefficients.
pub struct Lattice {
    nodes: Vec<f64>,
    depth: usize,
    to_hermite: DMatrix<f64>,
    to_powers: DMatrix<f64>,
}

impl Lattice {
    /// Ever finer ones, with at most this many nodes.
    pub fn all(depth: usize, most: f64) -> impl Iterator<Item = Arc<Self>> {
        let fits = move |count: &usize| (*count as f64).powi(depth as i32) <= most.min(MAX_NODES as f64);
        COUNTS.into_iter().take_while(fits).map(move |count| Arc::new(Self::new(count, depth)))
    }

    fn new(count: usize, depth: usize) -> Self {
        let pairs = GaussHermite::new(NonZeroUsize::new(count).expect("a rule has nodes")).into_node_weight_pairs();
        let nodes = pairs.iter().map(|(node, _)| node * (2.0 * VARIANCE).sqrt()).collect_vec();
        // Column k holds the powers of the orthonormal Hermite polynomial of degree k.
        let mut to_powers = DMatrix::zeros(count, count);
        to_powers[(0, 0)] = 1.0;
        for (degree, power) in itertools::iproduct!(1..count, 0..count) {
            let raised = if power > 0 { to_powers[(power - 1, degree - 1)] / VARIANCE.sqrt() } else { 0.0 };
            let earlier = if degree > 1 { to_powers[(power, degree - 2)] * (degree as f64 - 1.0).sqrt() } else { 0.0 };
            to_powers[(power, degree)] = (raised - earlier) / (degree as f64).sqrt();
        }
        let values = DMatrix::from_fn(count, count, |node, power| nodes[node].powi(power as i32)) * &to_powers;
        Self { to_hermite: values.try_inverse().expect("the nodes differ"), to_powers, nodes, depth }
    }

    /// The last score varies fastest.
    pub fn scores(&self) -> impl Iterator<Item = Vec<f64>> {
        (0..self.depth).map(|_| self.nodes.clone()).multi_cartesian_product()
    }
}

#[derive(Clone)]
pub struct Surrogate {
    count: usize,
    /// The coefficients, and then what is left of them as each score is put in.
    stages: Vec<Vec<Row>>,
    /// The root mean square of what it misses.
    pub error: Row,
}

impl Surrogate {
    pub fn through(mut values: Vec<Row>, lattice: &Lattice) -> Self {
        let (count, size) = (lattice.nodes.len(), values.len());
        let strides = (0..lattice.depth as u32).map(|level| count.pow(level)).collect_vec();
        strides.iter().for_each(|stride| values = mixed(&values, &lattice.to_hermite, *stride));
        // By symmetry the last coefficient may vanish, so the one before it counts a little.
        let mut squares = Row::ZERO;
        for (index, value) in values.iter().enumerate() {
            let degree = strides.iter().map(|stride| index / stride % count).max().unwrap_or(0);
            let weight = [1.0, 0.01].get(count - 1 - degree).copied().unwrap_or(0.0);
            squares.update(|lane, sum| sum + weight * value[lane] * value[lane]);
        }
        strides.iter().for_each(|stride| values = mixed(&values, &lattice.to_powers, *stride));
        let rest = strides.iter().map(|stride| vec![Row::ZERO; size / stride / count]);
        Self { count, stages: [values].into_iter().chain(rest).collect(), error: Row(squares.map(f64::sqrt)) }
    }

    /// The scores before this one must have been placed.
    pub fn place(&mut self, level: usize, score: &Row) {
        let [coefficients, left] = self.stages.get_disjoint_mut([level, level + 1]).expect("they differ");
        horner(coefficients, self.count, score, left);
    }

    pub fn value(&self) -> &Row {
        &self.stages[self.stages.len() - 1][0]
    }
}

vectorized! {
    /// Applies the matrix along the dimension with this stride.
    fn mixed(values: &[Row], matrix: &DMatrix<f64>, stride: usize) -> Vec<Row> {
        let (count, mut results) = (matrix.nrows(), vec![Row::ZERO; values.len()]);
        for (index, result) in results.iter_mut().enumerate() {
            let (own, mut sum) = (index / stride % count, Row::ZERO);
            for other in (0..count).filter(|other| matrix[(own, *other)] != 0.0) {
                let (weight, value) = (matrix[(own, other)], &values[index - own * stride + other * stride]);
                sum.update(|lane, sum| value[lane].mul_add(weight, sum));
            }
            *result = sum;
        }
        results
    }
}

vectorized! {
    fn horner(coefficients: &[Row], count: usize, score: &Row, left: &mut [Row]) {
        let stride = left.len();
        for (index, result) in left.iter_mut().enumerate() {
            let mut sum = Row::ZERO;
            for power in (0..count).rev() {
                let coefficient = &coefficients[power * stride + index];
                sum.update(|lane, sum| sum.mul_add(score[lane], coefficient[lane]));
            }
            *result = sum;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stated_error_covers_the_true_one_and_falls() {
        let function = |z: &[f64]| (0.2 * z[0] - 0.1 * z[1]).exp() + (1.0 + (0.05 * z[2] + 0.1).powi(2)).ln() * z[0];
        let error = |lattice: Arc<Lattice>| {
            let mut surrogate =
                Surrogate::through(lattice.scores().map(|z| Row::splat(function(&z))).collect(), &lattice);
            let scores = [1.3, -2.0, 0.7];
            scores.iter().enumerate().for_each(|(level, score)| surrogate.place(level, &Row::splat(*score)));
            assert!((surrogate.value()[0] - function(&scores)).abs() < surrogate.error[0] + 1e-13);
            surrogate.error[0]
        };
        assert!(Lattice::all(3, 2000.0).map(error).last().unwrap() < 1e-9);
    }
}
