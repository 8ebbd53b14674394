//! Whether the rows that were seen move with every parameter. Otherwise J_n is 0, whatever factor of it is in use.

use nalgebra::DMatrix;

use crate::density::{Lane, Observed, summits};
use crate::kernel::{Machine, Program};
use crate::model::{Equation, Frame};
use crate::numeric::symmetric::{determinant, triangle};
use crate::numeric::{LANES, Row};

#[derive(Clone)]
pub struct Rank {
    /// From a row to its slopes at one point.
    slopes: Machine,
    parameters: usize,
}

/// For one data set. The slopes may overflow at a point far from its MLE, so that has the last word.
pub fn lacks_rank(observed: Observed, frame: &Frame) -> bool {
    let lacks_at =
        |point: &[f64]| Rank::new(observed.equation, frame, point).is_some_and(|mut own| !own.is_full(observed.raw));
    frame.is_several()
        && lacks_at(&frame.points[0])
        && summits(observed, frame).first().is_some_and(|top| lacks_at(&top.near))
}

impl Rank {
    /// None where every data set that is large enough has full rank.
    pub fn new(equation: &Equation, frame: &Frame, point: &[f64]) -> Option<Self> {
        (!equation.has_like_rows() && !equation.slopes.is_empty()).then(|| Self {
            slopes: Program::of_names(&equation.columns, &equation.slopes.concat(), &frame.values_at(point)).machine(),
            parameters: point.len(),
        })
    }

    /// For 64 data sets, whether the first few rows leave no doubt.
    pub fn plainly_full(&mut self, raw: &[Row]) -> [bool; LANES] {
        let (size, width, mut slopes) = (self.parameters, self.slopes.inputs(), Vec::new());
        Row::map(&mut self.slopes, &raw[..raw.len().min(4 * size * width)], &mut slopes);
        let product = |(a, b): (usize, usize)| {
            slopes.chunks(size).fold(Row::ZERO, |sum, row| Row::from_fn(|lane| sum[lane] + row[a][lane] * row[b][lane]))
        };
        let mut gram: Vec<Row> = triangle(size).map(product).collect();
        let most = (0..size)
            .map(|own| product((own, own)))
            .fold(Row::splat(1.0), |all, own| Row::from_fn(|lane| all[lane] * own[lane]));
        let determinant = determinant(&mut gram, size);
        std::array::from_fn(|lane| most[lane].is_normal() && determinant[lane] > 1e-8 * most[lane])
    }

    /// The first few rows mostly settle it.
    pub fn is_full(&mut self, raw: &[f64]) -> bool {
        let first = 4 * self.parameters * self.slopes.inputs();
        let mut ends = std::iter::successors(Some(first), |end| (*end < raw.len()).then_some(8 * end));
        ends.any(|end| self.spans(&raw[..end.min(raw.len())]))
    }

    fn spans(&mut self, raw: &[f64]) -> bool {
        let mut entries = Vec::new();
        f64::map(&mut self.slopes, raw, &mut entries);
        entries.iter_mut().filter(|entry| !entry.is_finite()).for_each(|entry| *entry = 0.0);
        let mut matrix = DMatrix::from_row_slice(entries.len() / self.parameters, self.parameters, &entries);
        // Neither a parameter's units nor an outlying row may hide the others.
        for _ in 0..2 {
            matrix.column_iter_mut().for_each(|mut column| column /= column.amax().max(f64::MIN_POSITIVE));
            matrix.row_iter_mut().for_each(|mut row| row /= row.amax().max(f64::MIN_POSITIVE));
        }
        matrix.nrows() >= self.parameters && matrix.singular_values().min() > 1e-13 * (matrix.nrows() as f64).sqrt()
    }
}
