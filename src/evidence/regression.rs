//! The means of functions of Z = Φ⁻¹(H(θ0)) at one sample size, by simulation with control variates.
//!
//! The regression is fitted on replicates of its own, so the means are unbiased and their errors are plain standard errors.

use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::Cell;
use super::cell::stream_at;
use super::controls::Controls;
use super::failure::{Cause, EXAMINED};
use super::series::{Mean, RESPONSES, responses};
use crate::model::Generator;
use crate::numeric::{LANES, Row};

const CHUNK: usize = 1024;

pub struct Regression<'a> {
    pub cell: Cell,
    controls: &'a Controls,
    /// What sets this rung's streams apart.
    keys: [u64; 2],
    truth: &'a [f64],
    n: usize,
    expectations: Vec<f64>,
    /// For each recipe: a row for each of its controls, and a column for each response.
    coefficients: Vec<DMatrix<f64>>,
    /// For each recipe: the residuals' count, and for each response their sum and their sum of squares.
    sums: Vec<(f64, [[f64; 2]; RESPONSES])>,
    pub replicates: usize,
    chunks: u64,
    /// For each recipe, its first data sets with no answer: the chunk, and the index in it.
    unanswered: Vec<Vec<(u64, usize)>>,
    /// Whether every recipe lacked an answer for most of the training.
    pub mostly_fails: bool,
}

/// For each recipe: its controls less their means, and its responses, with a row for each replicate that has an answer.
type Design = Vec<[DMatrix<f64>; 2]>;

impl<'a> Regression<'a> {
    pub fn new(
        cell: Cell,
        controls: &'a Controls,
        truth: &'a [f64],
        n: usize,
        keys: [u64; 2],
        training: usize,
    ) -> Self {
        let recipes = cell.slots.len();
        let expectations = controls.monomials.means_at(&controls.cumulants, n);
        let sums = vec![Default::default(); recipes];
        let mut regression = Self {
            cell,
            controls,
            keys,
            truth,
            n,
            expectations,
            coefficients: Vec::new(),
            sums,
            replicates: 0,
            chunks: 0,
            unanswered: vec![Vec::new(); recipes],
            mostly_fails: false,
        };
        let products = regression.each_chunk(training, |design| {
            design
                .into_iter()
                .map(|[x, y]| (x.insert_column(0, 1.0), y))
                .map(|(x, y)| [x.transpose() * &x, x.transpose() * y])
                .collect_vec()
        });
        let answered = |recipe: usize| products.iter().map(|chunk| chunk[recipe][0][(0, 0)]).sum::<f64>();
        regression.mostly_fails = (0..recipes).all(|recipe| answered(recipe) < training as f64 / 2.0);
        let fit = |recipe: usize| {
            let [gram, moments] = [0, 1].map(|part| {
                products.iter().map(|chunk| chunk[recipe][part].clone()).reduce(|a, b| a + b).expect("there is a chunk")
            });
            // Each response takes the constant, and the controls up to the degree at which it has terms.
            let mut coefficients = DMatrix::zeros(gram.nrows() - 1, RESPONSES);
            for (response, power) in [(0, 1), (1, 2), (3, 3)] {
                let count = 1 + controls.count_for(recipe, power);
                let (own, wanted) = (gram.view((0, 0), (count, count)), moments.view((0, response), (count, 1)));
                let Some(factors) = (own + DMatrix::from_diagonal(&(own.diagonal() * 1e-13))).cholesky() else {
                    continue;
                };
                coefficients
                    .view_mut((0, response), (count - 1, 1))
                    .copy_from(&factors.solve(&wanted).rows(1, count - 1));
            }
            coefficients.set_column(2, &(coefficients.column(0) - coefficients.column(3)));
            coefficients
        };
        regression.coefficients = (0..recipes).map(fit).collect();
        regression
    }

    fn stream(&self, chunk: u64) -> Generator {
        stream_at(&self.keys, self.truth, &[self.n as u64, chunk])
    }

    fn each_chunk<T: Send>(&mut self, count: usize, summarize: impl Fn(Design) -> T + Sync) -> Vec<T> {
        // A quarter as large where there are few, so that both cores have work.
        let size = if count < 4 * CHUNK { CHUNK / 4 } else { CHUNK };
        let run = |cell: &mut Cell, chunk: usize| {
            let (own, chunk) = ((count - chunk * size).min(size), self.chunks + chunk as u64);
            cell.draw(own, &mut self.stream(chunk));
            let unanswered = |slot: &usize| cell.unanswered(*slot, own).next().map(|index| (chunk, index));
            (summarize(self.design(cell, own)), cell.slots.iter().map(unanswered).collect_vec())
        };
        let (summaries, unanswered): (Vec<T>, Vec<_>) =
            (0..count.div_ceil(size)).into_par_iter().map_init(|| self.cell.clone(), run).unzip();
        for (recipe, own) in self.unanswered.iter_mut().enumerate() {
            own.extend(unanswered.iter().filter_map(|chunk| chunk[recipe]).take(EXAMINED - own.len()));
        }
        self.chunks += summaries.len() as u64;
        summaries
    }

    fn design(&self, cell: &Cell, count: usize) -> Design {
        let Controls { monomials, cumulants, chosen, .. } = self.controls;
        let products = |means: &Vec<Row>| {
            let sums = means
                .iter()
                .enumerate()
                .map(|(function, mean)| {
                    Row(mean.map(|mean| (self.n as f64).sqrt() * (mean - cumulants[monomials.position(&[function])])))
                })
                .collect_vec();
            let mut rows = vec![Row::splat(1.0); monomials.list.len()];
            monomials.evaluate(&sums, &mut rows);
            rows
        };
        let products = cell.means.iter().map(products).collect_vec();
        let one = |(slot, chosen): (&usize, &Vec<usize>)| {
            let is_finite = |at: &usize| {
                chosen.first().is_none_or(|_| cell.means[at / LANES].iter().all(|mean| mean[at % LANES].is_finite()))
            };
            let scores = (0..count)
                .filter(is_finite)
                .map(|at| (at, responses(cell.answers[at / LANES].tails(*slot, at % LANES).score())))
                .filter(|(_, values)| !values[0].is_nan())
                .collect_vec();
            let control = |row: usize, column: usize| {
                products[scores[row].0 / LANES][chosen[column]][scores[row].0 % LANES]
                    - self.expectations[chosen[column]]
            };
            [
                DMatrix::from_fn(scores.len(), chosen.len(), control),
                DMatrix::from_fn(scores.len(), RESPONSES, |row, column| scores[row].1[column]),
            ]
        };
        cell.slots.iter().zip(chosen).map(one).collect()
    }

    pub fn extend(&mut self, count: usize) {
        let coefficients = self.coefficients.clone();
        let residuals = self.each_chunk(count, |design| {
            let summary = |([x, y], coefficients): (&[DMatrix<f64>; 2], &DMatrix<f64>)| {
                let residuals = y - x * coefficients;
                (
                    y.nrows() as f64,
                    std::array::from_fn::<_, RESPONSES, _>(|k| {
                        [residuals.column(k).sum(), residuals.column(k).norm_squared()]
                    }),
                )
            };
            design.iter().zip(&coefficients).map(summary).collect_vec()
        });
        for chunk in residuals {
            for (total, (count, sums)) in self.sums.iter_mut().zip(chunk) {
                total.0 += count;
                total.1.as_flattened_mut().iter_mut().zip(sums.as_flattened()).for_each(|(total, sum)| *total += sum);
            }
        }
        self.replicates += count;
    }

    pub fn failures(&self, recipe: usize) -> u64 {
        self.replicates as u64 - self.sums[recipe].0 as u64
    }

    pub fn causes(&self, recipe: usize) -> impl Iterator<Item = Cause> {
        let cause =
            move |(chunk, index): &(u64, usize)| self.cell.cause(self.cell.slots[recipe], *index, self.stream(*chunk));
        self.unanswered[recipe].iter().map(cause)
    }

    pub fn mean(&self, recipe: usize, response: usize) -> Mean {
        let (count, [sum, squares]) = (self.sums[recipe].0, self.sums[recipe].1[response]);
        let variance = (squares - sum * sum / count).max(0.0) / (count - 1.0);
        Mean {
            value: sum / count,
            rounding: self.cell.resolution / 8.0,
            noise: (variance / count).sqrt(),
            failing: 1.0 - count / self.replicates as f64,
        }
    }
}
