//! A polynomial that stands in for a costly function of the parameters, which is smooth over a few standard errors.
//!
//! Its terms go up to a total degree, since each further degree is smaller by about 1/√n whichever scores it is in.
//! It goes through as many nodes as it has terms, from a Leja sequence for the normal weight, so it is closest where the mass is.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Row;
use super::lanes::vectorized;

/// The scores of a study's densities, pooled over its data sets, have this variance.
const VARIANCE: f64 = 2.0;
/// The polynomial is followed this many widths out.
pub const RADIUS: f64 = 9.5;
/// The degrees that are tried.
const DEGREES: [usize; 13] = [3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 28];

/// Each node, with the root mean square of the product of the distances from those before it.
/// A node stands where that product, times the root of the weight, is largest.
static LEJA: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| {
    let step = 0.01;
    let weight = |z: f64| ((-z * z / (2.0 * VARIANCE)).exp() * step / (std::f64::consts::TAU * VARIANCE).sqrt()).sqrt();
    let mut products = (-2500..=2500).map(|index| f64::from(index) * step).map(|z| (z, weight(z))).collect_vec();
    let next = |_| {
        let (node, _) = *products.iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).expect("there are points");
        let size = products.iter().map(|(_, product)| product * product).sum::<f64>().sqrt();
        products.iter_mut().for_each(|(z, product)| *product *= *z - node);
        (node, size)
    };
    (0..=DEGREES[DEGREES.len() - 1]).map(next).collect()
});

/// The terms, each of which is also a node: a degree in each score, of which the first varies fastest.
pub struct Lattice {
    terms: Vec<Vec<u8>>,
    degree: usize,
    /// For each score, the lengths of the runs of terms that differ in it alone, once the scores before it are put in.
    runs: Vec<Vec<usize>>,
    /// For each score in turn, the places of the terms that differ in it alone.
    lines: Vec<Vec<usize>>,
    /// The terms' places with the last score varying fastest, so that a sum that is free of it can be kept.
    order: Vec<usize>,
}

impl Lattice {
    /// Ever finer ones, with at most this many nodes.
    pub fn all(depth: usize, most: f64) -> impl Iterator<Item = Arc<Self>> {
        let count =
            move |degree: usize| (1..=depth).map(|level| (degree + level) as f64 / level as f64).product::<f64>();
        DEGREES
            .into_iter()
            .take_while(move |degree| count(*degree) <= most)
            .map(move |degree| Arc::new(Self::new(degree, depth)))
    }

    fn new(degree: usize, depth: usize) -> Self {
        let (mut terms, mut runs) = (vec![Vec::<u8>::new()], Vec::new());
        let room = |term: &[u8]| degree + 1 - term.iter().map(|own| usize::from(*own)).sum::<usize>();
        for _ in 0..depth {
            runs.insert(0, terms.iter().map(|rest| room(rest)).collect());
            terms = terms
                .iter()
                .flat_map(|rest| (0..room(rest) as u8).map(move |own| [&[own], &rest[..]].concat()))
                .collect();
        }
        let places: FxHashMap<&[u8], usize> = terms.iter().map(Vec::as_slice).zip(0..).collect();
        let line = |(level, first): (usize, &Vec<u8>)| {
            let place = |own: u8| places[&[&first[..level], &[own], &first[level + 1..]].concat()[..]];
            (first[level] == 0 && room(first) > 1).then(|| (0..room(first) as u8).map(place).collect())
        };
        let lines = itertools::iproduct!(0..depth, &terms).filter_map(line).collect();
        let order = (0..terms.len()).sorted_by_key(|place| &terms[*place]).collect();
        Self { terms, degree, runs, lines, order }
    }

    pub fn scores(&self) -> impl Iterator<Item = Vec<f64>> {
        self.order.iter().map(|place| self.terms[*place].iter().map(|own| LEJA[usize::from(*own)].0).collect())
    }

    /// The work of one value, where every score but the first has moved.
    pub fn cost(&self) -> f64 {
        self.runs.iter().map(Vec::len).sum::<usize>() as f64
    }
}

#[derive(Clone)]
pub struct Surrogate {
    lattice: Arc<Lattice>,
    /// The coefficients of Newton's form, and then what is left of them as each score is put in.
    stages: Vec<Vec<Row>>,
    /// The root mean square of what it misses.
    pub error: Row,
}

impl Surrogate {
    /// The values are at the lattice's `scores`.
    pub fn through(values: impl IntoIterator<Item = Row>, lattice: &Arc<Lattice>) -> Self {
        let mut coefficients = vec![Row::ZERO; lattice.terms.len()];
        lattice.order.iter().zip(values).for_each(|(place, value)| coefficients[*place] = value);
        divide_differences(&mut coefficients, &lattice.lines, &LEJA);
        // By symmetry the last degree may vanish, so the one before it counts a little.
        let mut squares = Row::ZERO;
        for (term, value) in lattice.terms.iter().zip(&coefficients) {
            let degrees = term.iter().map(|own| usize::from(*own));
            if let Some(share) = [1.0, 0.01].get(lattice.degree - degrees.clone().sum::<usize>()) {
                let weight = share * degrees.map(|own| LEJA[own].1).product::<f64>().powi(2);
                squares.update(|lane, sum| sum + weight * value[lane] * value[lane]);
            }
        }
        let stages = [coefficients].into_iter().chain(lattice.runs.iter().map(|runs| vec![Row::ZERO; runs.len()]));
        Self { lattice: lattice.clone(), stages: stages.collect(), error: Row(squares.map(f64::sqrt)) }
    }

    /// The scores before this one must have been placed.
    pub fn place(&mut self, level: usize, score: &Row) {
        let [coefficients, left] = self.stages.get_disjoint_mut([level, level + 1]).expect("they differ");
        horner(coefficients, &self.lattice.runs[level], &LEJA, score, left);
    }

    pub fn value(&self) -> &Row {
        &self.stages[self.stages.len() - 1][0]
    }
}

/// How many times its root mean square a polynomial's error may be, this many widths out.
pub fn growth(score: f64) -> f64 {
    (score.abs().min(RADIUS).powi(2) / (4.0 * VARIANCE)).exp()
}

/// Whether the errors of ever finer lattices still fall. One step may stall, by symmetry.
pub fn still_falls(errors: &[f64]) -> bool {
    errors
        .last()
        .is_none_or(|last| last.is_finite() && errors.iter().nth_back(2).is_none_or(|earlier| *last < earlier / 2.0))
}

vectorized! {
    fn divide_differences(values: &mut [Row], lines: &[Vec<usize>], nodes: &[(f64, f64)]) {
        for line in lines {
            for first in 1..line.len() {
                let known = values[line[first - 1]];
                for later in first..line.len() {
                    let inverse = 1.0 / (nodes[later].0 - nodes[first - 1].0);
                    values[line[later]].update(|lane, own| (own - known[lane]) * inverse);
                }
            }
        }
    }
}

vectorized! {
    fn horner(coefficients: &[Row], runs: &[usize], nodes: &[(f64, f64)], score: &Row, left: &mut [Row]) {
        let (mut rest, score) = (coefficients, *score);
        for (result, length) in left.iter_mut().zip(runs) {
            let own;
            (own, rest) = rest.split_at(*length);
            let mut sum = own[length - 1];
            for (coefficient, (node, _)) in own[..length - 1].iter().zip(nodes).rev() {
                sum.update(|lane, sum| sum.mul_add(score[lane] - node, coefficient[lane]));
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
            let mut surrogate = Surrogate::through(lattice.scores().map(|z| Row::splat(function(&z))), &lattice);
            let scores = [1.3, -2.0, 0.7];
            scores.iter().enumerate().for_each(|(level, score)| surrogate.place(level, &Row::splat(*score)));
            assert!((surrogate.value()[0] - function(&scores)).abs() < surrogate.error[0] + 1e-13);
            surrogate.error[0]
        };
        assert!(Lattice::all(3, 2000.0).map(error).last().unwrap() < 1e-9);
    }
}
