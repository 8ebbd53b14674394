//! Sums over one large data set that cost less than a pass over it.

use itertools::Itertools;

use crate::numeric::chebyshev::{POINTS, Polynomial, Samples, dot, powers};
use crate::numeric::{Interpolant, Piece};

/// Σ|a + b·c| for any c, from the observations in the order of their kinks.
#[derive(Clone)]
pub struct SortedFold {
    /// Each kink, with Σ|b| and Σ|b|·kink up to and including it.
    kinks: Vec<(f64, f64, f64)>,
    /// From the observations that have no kink.
    rest: f64,
}

impl SortedFold {
    /// `parts` holds a and b for each observation in turn.
    pub fn new(parts: &[f64]) -> Self {
        let (kinked, flat): (Vec<&[f64]>, Vec<&[f64]>) =
            parts.chunks(2).partition(|pair| (pair[0] / pair[1]).is_finite());
        let sorted = kinked
            .into_iter()
            .map(|pair| (-pair[0] / pair[1], pair[1].abs()))
            .sorted_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let running = sorted.scan((0.0, 0.0), |sums, (kink, weight)| {
            *sums = (sums.0 + weight, sums.1 + weight * kink);
            Some((kink, sums.0, sums.1))
        });
        Self { kinks: running.collect(), rest: flat.iter().map(|pair| pair[0].abs()).sum() }
    }

    pub fn at(&self, c: f64) -> f64 {
        let up_to =
            |count: usize| count.checked_sub(1).map_or((0.0, 0.0), |last| (self.kinks[last].1, self.kinks[last].2));
        let (below, all) = (up_to(self.kinks.partition_point(|(kink, ..)| *kink < c)), up_to(self.kinks.len()));
        c * (2.0 * below.0 - all.0) + (all.1 - 2.0 * below.1) + self.rest
    }
}

/// Points and weights that sum the table's function as the `values` do.
pub fn weighted_points(table: &Interpolant, values: impl Iterator<Item = f64>) -> Vec<(f64, f64)> {
    let mut moments = PieceMoments::default();
    let mut points = values.filter(|x| !moments.add(table, table.axis.coordinate(*x))).map(|x| (x, 1.0)).collect_vec();
    for node in 0..POINTS {
        let basis = Polynomial::through(&std::array::from_fn(|other| f64::from(other == node)));
        points.extend(moments.used.iter().map(|(piece, moments)| (piece.points[node], dot(&basis.0, moments))));
    }
    points
}

/// For each piece of an interpolant that data fall in, the sums of the powers of their places in it.
#[derive(Default)]
pub struct PieceMoments<'a> {
    /// In order of first use, which the data alone decide.
    pub used: Vec<(&'a Piece, Samples)>,
    /// By a piece's index: its place in `used`, plus 1.
    places: Vec<usize>,
}

impl<'a> PieceMoments<'a> {
    /// False if no piece holds the coordinate `v`.
    #[inline(always)]
    pub fn add(&mut self, table: &'a Interpolant, v: f64) -> bool {
        let Some((piece, u)) = table.piece(v) else { return false };
        if piece.index >= self.places.len() {
            self.places.resize(piece.index + 1, 0);
        }
        if self.places[piece.index] == 0 {
            self.used.push((piece, [0.0; POINTS]));
            self.places[piece.index] = self.used.len();
        }
        let (sums, powers) = (&mut self.used[self.places[piece.index] - 1].1, powers(u));
        for power in 0..POINTS {
            sums[power] += powers[power];
        }
        true
    }
}
