//! The likelihood and the Jacobians of one parameter, taken together along a grid's nodes.

use super::data::Data;
use super::engine::ROUNDING_AT_NODE;
use super::grid::Grid;
use super::likelihood::{Likelihood, inside};
use super::panel::PANEL;
use super::sweep::Sweep;
use crate::numeric::lanes::{bits, vectorized};
use crate::numeric::{Real, Row};

#[derive(Clone)]
pub struct Sweeps<T = f64> {
    pub likelihood: Sweep<T>,
    pub jacobians: Sweep<T>,
    /// For each node and candidate, the factors in θ alone.
    pub scales: Vec<T>,
    /// For each candidate, the panel in hand.
    pub densities: Vec<[Row<T>; PANEL]>,
    /// For each candidate, the share of its Jacobian that rounding may take.
    pub slack: Vec<f64>,
    /// With polynomials, each node's weight, and that times the growth of their errors there.
    pub exposures: Vec<[f64; 2]>,
}

impl<T: Real> Sweeps<T> {
    pub fn load(&mut self, data: &mut Data<Row>, likelihood: &mut Likelihood, needs_mle: bool) {
        self.likelihood.load(data);
        if !self.jacobians.load(data) && needs_mle {
            data.features[0] = inside(likelihood.guess, &likelihood.maxima(data));
            self.jacobians.load_features(data);
        }
    }

    /// A bit for each lane in which rounding shows at the node that it is at.
    #[inline(always)]
    fn rounded(&mut self, node: usize) -> u64 {
        let (allowed, mut shows) = (ROUNDING_AT_NODE / self.likelihood.scale(node, 0).abs(), Row::ZERO);
        for (own, exact) in self.likelihood.beside_double(node) {
            shows.update(|lane, shows| if (own[lane].wide() - exact[lane]).abs() <= allowed { shows } else { 1.0 });
        }
        for ((own, exact), slack) in self.jacobians.beside_double(node).zip(&self.slack) {
            let is_near = |lane: usize| (own[lane].wide() - exact[lane]).abs() <= slack * exact[lane].abs();
            shows.update(|lane, shows| if is_near(lane) { shows } else { 1.0 });
        }
        bits(|lane| shows[lane] > 0.0)
    }
}

vectorized! {
    /// Returns the mean growth of the polynomials' errors over each likelihood, and the lanes in which rounding shows.
    pub fn sweep<T: Real>(sweeps: &mut Sweeps<T>, grid: &mut Grid) -> (Row, u64) {
        // The density is taken relative to its value next to θ0.
        let (middle, candidates, mut flags) = (grid.middle(), sweeps.densities.len(), 0);
        let (scale, mut reference) = (T::of(sweeps.likelihood.scale(middle, 0)), *sweeps.likelihood.at(middle).output(0));
        reference.update(|_, value| -scale * value);
        let (mut weight, mut exposed) = (Row::filled(0.0), [Row::ZERO; 2]);
        for panel in 0..grid.edges.len() - 1 {
            for step in 0..PANEL {
                let node = panel * PANEL + step;
                let (scale, logs) = (T::of(sweeps.likelihood.scale(node, 0)), sweeps.likelihood.at(node).output(0));
                weight.set(|lane| logs[lane].mul_add(scale, reference[lane]).rough_exp());
                for (sum, share) in exposed.iter_mut().zip(sweeps.exposures.get(node).into_iter().flatten()) {
                    sum.update(|lane, sum| weight[lane].wide().mul_add(*share, sum));
                }
                let jacobians = sweeps.jacobians.at(node);
                for (candidate, density) in sweeps.densities.iter_mut().enumerate() {
                    // Where the likelihood is next to nothing, a Jacobian that overflows does no harm. In single
                    // precision it flags the lane, which is cheaper than to look.
                    let (jacobian, scale) = (jacobians.output(candidate), sweeps.scales[node * candidates + candidate]);
                    let mut own = *jacobian;
                    own.update(|lane, own| if !T::IS_SINGLE && weight[lane] == T::zero() { T::zero() } else { weight[lane] * own * scale });
                    density[step] = own;
                }
                if T::IS_SINGLE && (node + PANEL / 2 == middle || node == middle + PANEL / 2) {
                    flags |= sweeps.rounded(node);
                }
            }
            for (candidate, density) in sweeps.densities.iter().enumerate() {
                grid.close(candidate, panel, density);
            }
        }
        (Row::from_fn(|lane| exposed[1][lane] / exposed[0][lane]), flags)
    }
}
