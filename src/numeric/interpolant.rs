//! Piecewise polynomials that stand in for a costly function, built only where they are asked for.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::chebyshev::{POINTS, Polynomial, RULE, Samples, dot, powers};
use super::lanes::vectorized;
use super::{Axis, Row, tolerance};

/// The first pieces are one unit of the axis wide, and reach this far on either side.
const REACH: usize = 32;
/// Past this many halvings, the function itself is called.
const MAX_DEPTH: u32 = 12;

/// Takes points to values: all outputs of the first point, then of the second, and so on.
type Function = Box<dyn Fn(&[f64]) -> Vec<f64> + Send + Sync>;

pub struct Interpolant {
    pub axis: Axis,
    function: Function,
    /// Values smaller than this need only absolute accuracy.
    pub floor: f64,
    /// Whether an output may be NaN where it is rough.
    pub is_optional: bool,
    cells: Vec<OnceLock<Cell>>,
    pieces: AtomicUsize,
}

enum Cell {
    Whole(Piece),
    Halves(Box<[OnceLock<Cell>; 2]>),
    Rough,
}

pub struct Piece {
    /// A small number that no other piece has. It depends on the order of use.
    pub index: usize,
    /// How often a unit of the axis was halved to make it.
    pub depth: u32,
    pub points: Samples,
    /// The coefficients of 1 for every output, then those of u, of u², …
    pub coefficients: Vec<f64>,
}

impl Interpolant {
    pub fn new(axis: Axis, floor: f64, function: impl Fn(&[f64]) -> Vec<f64> + Send + Sync + 'static) -> Self {
        Self {
            axis,
            function: Box::new(function),
            floor,
            is_optional: false,
            cells: (0..2 * REACH).map(|_| OnceLock::new()).collect(),
            pieces: AtomicUsize::new(0),
        }
    }

    pub fn exactly(&self, points: &[f64]) -> Vec<f64> {
        (self.function)(points)
    }

    /// The values of a function of one output.
    pub fn at(&self, x: &Row) -> Row {
        values(self, x, &self.axis.coordinates(x))
    }

    pub fn at_one(&self, x: f64) -> f64 {
        self.value(x, self.axis.coordinate(x))
    }

    #[inline(always)]
    fn value(&self, x: f64, v: f64) -> f64 {
        match self.piece(v) {
            Some((piece, u)) => dot(piece.coefficients.first_chunk().expect("one output"), &powers(u)),
            None if x.is_nan() => x,
            None => self.exactly(&[x])[0],
        }
    }

    /// The piece that holds the coordinate `v`, and the place in it from −1 to 1. None where the function is too rough.
    #[inline(always)]
    pub fn piece(&self, v: f64) -> Option<(&Piece, f64)> {
        let position = Some(v + REACH as f64).filter(|position| *position >= 0.0)?;
        let (mut slot, mut share) = (self.cells.get(position as usize)?, position - position as usize as f64);
        for depth in 0.. {
            match slot.get_or_init(|| self.build(position, depth)) {
                Cell::Whole(piece) => return Some((piece, 2.0 * share - 1.0)),
                Cell::Halves(halves) => {
                    let half = usize::from(share >= 0.5);
                    (slot, share) = (&halves[half], 2.0 * share - half as f64);
                }
                Cell::Rough => break,
            }
        }
        None
    }

    #[cold]
    fn build(&self, position: f64, depth: u32) -> Cell {
        let count = f64::from(1 << depth);
        let points = RULE
            .nodes
            .map(|u| self.axis.point(((position * count).floor() + (u + 1.0) / 2.0) / count - REACH as f64).0);
        let values = (self.function)(&points);
        let outputs = values.len() / POINTS;
        // What halving has not smoothed is rounding noise, and is put up with where there is little of it.
        let allowed = tolerance::INTERPOLANT * if self.is_optional { 5f64.powi(depth as i32) } else { 1.0 };
        let mut coefficients = vec![0.0; values.len()];
        for output in 0..outputs {
            let samples: Samples = std::array::from_fn(|j| values[j * outputs + output]);
            let size: f64 = samples.iter().map(|value| value.abs()).sum::<f64>() / POINTS as f64;
            let is_smooth = size.is_finite() && RULE.roughness(&samples) <= allowed * size.max(self.floor);
            // An output that is partly undefined, or that the caller can do without, is given up early.
            let can_give_up = outputs > 1 && depth >= 3 && (self.is_optional || !size.is_finite());
            if !is_smooth && !can_give_up && (depth < 3 || samples.iter().any(|value| value.is_finite())) {
                return if depth < MAX_DEPTH { Cell::Halves(Box::default()) } else { Cell::Rough };
            }
            let samples = if is_smooth { samples } else { [f64::NAN; POINTS] };
            for (power, coefficient) in Polynomial::through(&samples).0.into_iter().enumerate() {
                coefficients[power * outputs + output] = coefficient;
            }
        }
        Cell::Whole(Piece { index: self.pieces.fetch_add(1, Ordering::Relaxed), depth, points, coefficients })
    }
}

vectorized! {
    fn values(interpolant: &Interpolant, x: &Row, v: &Row) -> Row {
        let mut values = Row::ZERO;
        for (value, x, v) in itertools::izip!(&mut values.0, x.0, v.0) {
            *value = interpolant.value(x, v);
        }
        values
    }
}
