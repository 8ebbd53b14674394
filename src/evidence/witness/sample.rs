//! Functions of a small data set, as intervals that allow for their rounding.

use itertools::Itertools;
use nalgebra::DMatrix;

use crate::expr::{Expr, Func, Values};
use crate::kernel::Evaluator;
use crate::model::hide_means;
use crate::numeric::Interval;
use crate::spec::Norm;

const MAX_MINORS: f64 = 10_000.0;

fn total(parts: impl Iterator<Item = Interval>) -> Interval {
    parts.fold(Interval::at(0.0), |sum, part| sum + part)
}

pub fn joined(known: &Values, more: &Values) -> Evaluator {
    Evaluator::new(known.iter().chain(more).map(|(name, value)| (*name, *value)).collect())
}

/// An expression in the means of a data set.
pub fn on_sample(expr: &Expr, known: &Values, sample: &[Values]) -> Interval {
    let (outer, means) = hide_means(expr);
    let count = Interval::at(sample.len() as f64);
    let aggregate = |part: &Expr| {
        let values = sample.iter().map(|row| joined(known, row).enclosure(&part.node().children()[0])).collect_vec();
        let mean = total(values.iter().copied()) * count.recip();
        let squares = || total(values.iter().map(|value| (*value - mean).powi(2)));
        match part.argument_of(Func::Sd) {
            Some(_) => (squares() * (count - Interval::at(1.0)).recip()).pow(Interval::at(0.5)),
            None => mean,
        }
    };
    let means = means.iter().map(|(name, part)| (*name, aggregate(part))).collect_vec();
    let at = |end: fn(Interval) -> f64| {
        joined(known, &means.iter().map(|(name, mean)| (*name, end(*mean))).collect()).enclosure(&outer)
    };
    at(|mean| mean.low).hull(at(|mean| mean.high))
}

/// The sum of the |minors| of a matrix, or the root of the sum of their squares.
///
/// With too many minors the second stands for the first. Two matrices that differ by a factor on the right
/// have the same ratio under both.
pub fn volume_of(rows: &[Vec<Interval>], norm: Norm) -> Interval {
    let (height, width) = (rows.len(), rows[0].len());
    let entries = |part: fn(Interval) -> f64| DMatrix::from_fn(height, width, |row, column| part(rows[row][column]));
    let (mut middle, mut radius) = (entries(|own| own.low.midpoint(own.high)), entries(|own| own.width() / 2.0));
    if height < width || radius.iter().any(|radius| !radius.is_finite()) {
        return Interval::POSITIVE;
    }
    let mut scale = Interval::at(1.0);
    for (mut middle, mut radius) in middle.column_iter_mut().zip(radius.column_iter_mut()) {
        let largest = middle.amax().max(f64::MIN_POSITIVE);
        middle /= largest;
        radius /= largest;
        scale = scale * Interval::at(largest);
    }
    let (q, r) = middle.qr().unpack();
    let Some(inverse) = r.solve_upper_triangular(&DMatrix::identity(width, width)) else { return Interval::POSITIVE };
    // The minors of Q make a vector of length 1, and the matrix's errors move it no farther than this.
    let blur = (radius.add_scalar(32.0 * f64::EPSILON) * inverse.abs()).norm();
    let moved = (width as f64 * blur.ln_1p()).exp_m1();
    let count = (0..width).map(|taken| (height - taken) as f64 / (taken + 1) as f64).product::<f64>();
    let of_q = if norm == Norm::Linf && count <= MAX_MINORS {
        let minors = (0..height).combinations(width).map(|rows| q.select_rows(&rows).determinant().abs());
        Interval::around(minors.sum(), moved * count.sqrt())
    } else {
        Interval::around(1.0, moved)
    };
    (of_q * scale * Interval::near(r.diagonal().product().abs())).within(Interval::POSITIVE)
}
