//! Climbs a function of several variables from its values alone, in any units, and past kinks.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::LANES;

pub type Position = DVector<f64>;
/// Takes positions to heights. What is not a number counts as lowest.
pub type Heights<'a> = dyn FnMut(&[Position]) -> Vec<f64> + 'a;

/// Differences are taken this many widths apart.
const PROBE: f64 = 0.5;
const MAX_STEPS: usize = 250;

/// Where a climb has ended.
#[derive(Clone)]
pub struct Mode {
    pub centre: Position,
    /// A lower triangle L, with which the function falls like |z|²/2 at `centre` + L·z.
    pub spread: DMatrix<f64>,
    pub height: f64,
    /// Otherwise the function levels off, or rises without end.
    pub is_peak: bool,
    /// A position that is nearly as high, and not far out on any plateau.
    pub shoulder: Position,
}

impl Mode {
    /// In widths.
    pub fn distance(&self, position: &Position) -> f64 {
        self.spread.solve_lower_triangular(&(position - &self.centre)).map_or(f64::NAN, |scores| scores.norm())
    }

    /// The logarithm of the mass, were it normal.
    pub fn mass(&self) -> f64 {
        self.height + self.spread.diagonal().map(f64::ln).sum()
    }

    /// Newton's method with a search along each step, in a basis that is kept at the function's own widths.
    /// None if the start has no height.
    pub fn climb(mut centre: Position, mut basis: DMatrix<f64>, function: &mut Heights) -> Option<Self> {
        let mut heights = |positions: &[Position]| {
            let cleaned = |height: f64| if height < f64::INFINITY { height } else { f64::NEG_INFINITY };
            function(positions).into_iter().map(cleaned).collect_vec()
        };
        let (mut path, mut idle, mut is_peak) = (Vec::new(), 0, false);
        while path.len() < MAX_STEPS && idle < 24 && !is_peak {
            let stencil = Stencil::around(&centre, &basis, &mut heights);
            path.push((centre.clone(), Some(stencil.values[0]).filter(|height| height.is_finite())?));
            let (change, step, mismatch) = stencil.advice();
            let (step, is_shrinking) = (&basis * step, change.column_iter().any(|column| column.norm() < 0.02));
            let line = (0..LANES).map(|index| &centre + &step * 1.5f64.powi(index as i32 - 36)).collect_vec();
            // It stops at the first valley, since far beyond one rounding may have raised anything.
            let before_valley = heights(&line).into_iter().scan(stencil.values[0], |best, height| {
                *best = best.max(height);
                (height > *best - 3.0 * stencil.unit).then_some(height)
            });
            let tried = before_valley.zip(line).chain(stencil.values.iter().copied().zip(stencil.positions));
            let (height, best) = tried.max_by(|a, b| a.0.total_cmp(&b.0))?;
            let gain = (height - stencil.values[0]) / stencil.unit;
            (basis, is_peak) =
                (basis * change, mismatch < (if idle < 3 { 0.5 } else { 1.3 }) && gain < 1e-3 && stencil.unit < 2.0);
            idle = if gain < 1e-5 && !is_shrinking { idle + 1 } else { 0 };
            centre = if gain > 0.0 { best } else { centre };
        }
        let height = heights(std::slice::from_ref(&centre))[0];
        let shoulder =
            path.into_iter().find(|(_, own)| *own > height - 0.5).map_or(centre.clone(), |(position, _)| position);
        // A plateau that ends in a wall has a curvature too.
        let (mut shoulder, mut is_peak) = (if is_peak { centre.clone() } else { shoulder }, is_peak);
        for axis in (0..centre.len()).filter(|axis| basis.row(*axis).norm() > 0.5) {
            if let Some(edge) = off_plateau(&shoulder, axis, &mut heights) {
                (shoulder, is_peak) = (edge, false);
            }
        }
        let mut spread = basis.transpose().qr().r().transpose();
        for (index, mut column) in spread.column_iter_mut().enumerate() {
            column *= column[index].signum();
        }
        Some(Self { centre, spread, height, is_peak, shoulder })
    }
}

/// Where the function is level to one side along an axis, moves to the other side until it begins to fall.
fn off_plateau(position: &Position, axis: usize, heights: &mut Heights) -> Option<Position> {
    let moved = |offset: &f64| position.map_with_location(|row, _, own| if row == axis { own + offset } else { own });
    let here = heights(std::slice::from_ref(position))[0];
    let mut falls = |offsets: &[f64]| {
        heights(&offsets.iter().map(moved).collect_vec()).into_iter().map(|height| here - height).collect_vec()
    };
    let outward =
        (0..LANES as i32).map(|step| if step % 2 == 0 { 1.0 } else { -1.0 } * 1.25f64.powi(step / 2)).collect_vec();
    let nearest = outward[falls(&outward).iter().position(|fall| *fall > 0.2)?];
    let line = (1..LANES).map(|step| nearest * step as f64 / (LANES - 1) as f64).chain([-nearest]).collect_vec();
    let found = falls(&line);
    let is_level = found[LANES - 1].abs() < 0.02 || (found[LANES - 1].is_infinite() && nearest.abs() > 100.0);
    is_level.then(|| moved(&line[found.iter().position(|fall| *fall > 0.2).unwrap_or(0).saturating_sub(1)]))
}

/// Heights at a centre, then on both sides of it along each basis vector, then along the sum of each two.
struct Stencil {
    positions: Vec<Position>,
    values: Vec<f64>,
    /// The fall that counts as one width. It is 1, unless the heights are so large that rounding would hide that.
    unit: f64,
}

impl Stencil {
    fn around(centre: &Position, basis: &DMatrix<f64>, heights: &mut Heights) -> Self {
        let axes = basis.column_iter().map(|column| column * PROBE).collect_vec();
        let sums = axes.iter().array_combinations().map(|[a, b]| a + b);
        let sides = axes.iter().cloned().chain(sums).flat_map(|offset| [centre - &offset, centre + &offset]);
        let positions = [centre.clone()].into_iter().chain(sides).collect_vec();
        let values = heights(&positions);
        Self { positions, unit: 1.0 + 1e-9 * values[0].abs(), values }
    }

    /// The slope and the downward curvature along the direction with this index.
    fn shape(&self, direction: usize) -> (f64, f64) {
        let [low, high] =
            [1, 2].map(|side| ((self.values[2 * direction + side] - self.values[0]) / self.unit).max(-1e30));
        ((high - low) / (2.0 * PROBE), -(low + high) / (PROBE * PROBE))
    }

    /// A change of basis, a step in the old basis, and the logarithm of the factor by which that basis is off.
    fn advice(&self) -> (DMatrix<f64>, Position, f64) {
        let size = self.positions[0].len();
        let (slopes, bends): (Vec<f64>, Vec<f64>) = (0..size).map(|axis| self.shape(axis)).unzip();
        let (slopes, mut curvature) = (Position::from(slopes), DMatrix::from_diagonal(&bends.clone().into()));
        // Until each axis is near its own width, the mixed differences mean nothing.
        let is_scaled = bends.iter().all(|bend| bend.abs() < 12.0) && self.values.iter().all(|value| value.is_finite());
        for (pair, [a, b]) in (0..size).array_combinations().enumerate().filter(|_| is_scaled) {
            curvature[(a, b)] = (self.shape(size + pair).1 - bends[a] - bends[b]) / 2.0;
            curvature[(b, a)] = curvature[(a, b)];
        }
        let parts = curvature.symmetric_eigen();
        let is_whole = self.values.iter().all(|value| value.is_finite());
        // Short of the whole correction, which could swing for ever about a peak that is no parabola.
        let widths = parts.eigenvalues.map(|bend| bend.abs().powf(-0.4).clamp(0.01, if is_whole { 10.0 } else { 0.6 }));
        let reach = parts.eigenvalues.map(|bend| bend.abs().max(1e-2).recip());
        let step = &parts.eigenvectors * reach.component_mul(&parts.eigenvectors.tr_mul(&slopes));
        let mismatch =
            parts.eigenvalues.map(|bend| if is_scaled && bend > 0.0 { bend.ln() } else { f64::INFINITY }).amax();
        (parts.eigenvectors * DMatrix::from_diagonal(&widths), step, mismatch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn climbed(function: impl Fn(f64, f64) -> f64) -> Mode {
        let mut heights = |positions: &[Position]| positions.iter().map(|at| function(at[0], at[1])).collect();
        Mode::climb(Position::zeros(2), DMatrix::identity(2, 2), &mut heights).unwrap()
    }

    /// A normal likelihood of 10 observations, in its mean and the logarithm of its sd.
    #[test]
    fn a_peak_is_found_far_away_and_in_odd_units() {
        for (mean, sd) in [(1e9, 1.0), (-3e-12, 1e-13), (5e20, 1e19)] {
            let mode = climbed(|mu, t| -10.0 * t - 5.0 * ((mu - mean).powi(2) + sd * sd) * (-2.0 * t).exp());
            assert!(mode.is_peak && mode.distance(&vec![mean, f64::ln(sd)].into()) < 0.1, "{mean}");
            assert!((mode.spread[(0, 0)] * 10f64.sqrt() / sd - 1.0).abs() < 0.2);
        }
    }

    #[test]
    fn a_kink_is_a_peak_and_a_plateau_is_not() {
        let mode = climbed(|x, y| -5.0 * (x - 30.0).abs() - (x - y).powi(2));
        assert!(mode.is_peak && mode.distance(&vec![30.0, 30.0].into()) < 0.5);
        let mode = climbed(|x, y| -x.exp() - (y - 2.0).powi(2));
        assert!(mode.height > -1e-3 && mode.shoulder[0] < 0.0);
    }
}
