//! Piecewise polynomials that stand in for a costly function, built only where they are asked for.
//!
//! The first pieces run from one power of 2 to the next, so no range or scale has to be known.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::chebyshev::{POINTS, Polynomial, RULE, Samples, dot, powers};
use super::tolerance;

/// Past this many halvings, the function itself is called.
const MAX_DEPTH: u32 = 14;

/// Takes points to values: all outputs of the first point, then of the second, and so on.
type Function = Box<dyn Fn(&[f64]) -> Vec<f64> + Send + Sync>;

pub struct Interpolant {
    function: Function,
    /// Values smaller than this need only absolute accuracy.
    floor: f64,
    /// By sign and exponent, in groups of 64.
    octaves: [OnceLock<Box<[OnceLock<Cell>; 64]>>; 64],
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
    pub points: Samples,
    /// The coefficients of 1 for every output, then those of u, of u², …
    pub coefficients: Vec<f64>,
}

impl Interpolant {
    pub fn new(floor: f64, function: impl Fn(&[f64]) -> Vec<f64> + Send + Sync + 'static) -> Self {
        Self {
            function: Box::new(function),
            floor,
            octaves: [const { OnceLock::new() }; 64],
            pieces: AtomicUsize::new(0),
        }
    }

    pub fn exactly(&self, x: f64) -> Vec<f64> {
        (self.function)(&[x])
    }

    /// The value of a function of one output.
    pub fn at(&self, x: f64) -> f64 {
        match self.piece(x) {
            Some((piece, u)) => dot(piece.coefficients.first_chunk().expect("one output"), &powers(u)),
            None if x.is_nan() => x,
            None => self.exactly(x)[0],
        }
    }

    /// The piece that holds `x`, and the place in it from −1 to 1. None where the function is too rough.
    #[inline]
    pub fn piece(&self, x: f64) -> Option<(&Piece, f64)> {
        if !x.is_normal() {
            return None;
        }
        let bits = x.to_bits();
        let group = self.octaves[(bits >> 58) as usize].get_or_init(|| Box::new([const { OnceLock::new() }; 64]));
        let (mut slot, mut free_bits) = (&group[(bits >> 52) as usize % 64], 52);
        loop {
            let first = bits >> free_bits << free_bits;
            match slot.get_or_init(|| {
                self.build(f64::from_bits(first), f64::from_bits(first + (1 << free_bits)), 52 - free_bits)
            }) {
                Cell::Whole(piece) => {
                    return Some((piece, f64::from_bits(2f64.to_bits() | ((bits - first) << (52 - free_bits))) - 3.0));
                }
                Cell::Halves(halves) => {
                    free_bits -= 1;
                    slot = &halves[(bits >> free_bits) as usize & 1];
                }
                Cell::Rough => return None,
            }
        }
    }

    #[cold]
    fn build(&self, start: f64, end: f64, depth: u32) -> Cell {
        let points = RULE.nodes.map(|u| start + (end - start) * (u + 1.0) / 2.0);
        let values = (self.function)(&points);
        let outputs = values.len() / POINTS;
        let mut coefficients = vec![0.0; values.len()];
        for output in 0..outputs {
            let samples: Samples = std::array::from_fn(|j| values[j * outputs + output]);
            let size: f64 = samples.iter().map(|value| value.abs()).sum::<f64>() / POINTS as f64;
            let nowhere_finite = samples.iter().all(|value| !value.is_finite());
            if !(nowhere_finite
                || (size.is_finite() && RULE.roughness(&samples) <= tolerance::INTERPOLANT * size.max(self.floor)))
            {
                return if depth < MAX_DEPTH { Cell::Halves(Box::default()) } else { Cell::Rough };
            }
            for (power, coefficient) in Polynomial::through(&samples).0.into_iter().enumerate() {
                coefficients[power * outputs + output] = coefficient;
            }
        }
        Cell::Whole(Piece { index: self.pieces.fetch_add(1, Ordering::Relaxed), points, coefficients })
    }
}
