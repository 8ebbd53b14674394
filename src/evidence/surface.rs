//! The candidates' answers as functions of one or two statistics, placed by the normal scores of their noises.

use std::num::NonZeroUsize;

use gauss_quad::GaussHermite;
use itertools::Itertools;

use super::{Cell, Contest};
use crate::density::Accuracy;
use crate::error::Result;
use crate::model::{Conditional, Equation};
use crate::numeric::{LANES, Profile, Tails};

pub type Point = [f64; 2];

pub struct Surface {
    pub cell: Cell,
    noises: Vec<Profile>,
}

impl Equation {
    /// Whether it gives one or two statistics from independent noises.
    pub fn is_integrable(&self) -> bool {
        self.of_statistics
            && self.draws.len() <= 2
            && self.draws.iter().all(|draw| !draw.is_discrete() && !draw.has(self.draws[0].name))
    }
}

impl Surface {
    pub fn new(contest: &Contest, truth: f64, n: usize, accuracy: Accuracy, levels: &[f64]) -> Result<Self> {
        let (cell, known) = (Cell::new(contest, &[truth], n, accuracy, levels, &[])?, contest.known(&[truth], n));
        let profile = |draw| {
            Conditional::new(draw, &[], &known)
                .profile(&[])
                .map_err(|_| contest.equation.place.error(format!("this law cannot be integrated at n = {n}")))
        };
        Ok(Self { cell, noises: contest.equation.draws.iter().map(profile).try_collect()? })
    }

    pub fn dimensions(&self) -> usize {
        self.noises.len()
    }

    /// Leaves the answers in the cell.
    pub fn visit(&mut self, points: &[Point]) {
        self.cell.answer(points.len(), |batch, sampler| {
            for (axis, (row, noise)) in sampler.inputs.iter_mut().zip(&self.noises).enumerate() {
                row.set(|lane| {
                    noise.quantile(
                        0,
                        Tails::of_score(points[(batch * LANES + lane).min(points.len() - 1)][axis].clamp(-7.0, 7.0)),
                    )
                });
            }
            sampler.transform().outputs().copied().collect()
        });
    }

    /// Φ⁻¹(H(θ0)) for a recipe, at a point of the last visit.
    pub fn score(&self, recipe: usize, point: usize) -> f64 {
        self.cell.answers[point / LANES].tails(self.cell.slots[recipe], point % LANES).score()
    }

    /// For each recipe, the means of functions of that score, by Gauss–Hermite quadrature.
    pub fn means<const N: usize>(&mut self, functions: impl Fn(f64) -> [f64; N]) -> Vec<[f64; N]> {
        let pairs = GaussHermite::new(NonZeroUsize::new(16).expect("16 is not 0")).into_node_weight_pairs();
        let rule =
            pairs.iter().map(|(node, weight)| (node * 2f64.sqrt(), weight / std::f64::consts::PI.sqrt())).collect_vec();
        let across = if self.dimensions() == 2 { &rule[..] } else { &[(0.0, 1.0)] };
        let (points, weights): (Vec<Point>, Vec<f64>) = itertools::iproduct!(&rule, across)
            .map(|(a, b)| ([a.0, b.0], a.1 * b.1))
            .filter(|(_, weight)| *weight > 1e-15)
            .unzip();
        self.visit(&points);
        let mean = |recipe: usize| {
            std::array::from_fn(|k| {
                weights.iter().enumerate().map(|(point, weight)| weight * functions(self.score(recipe, point))[k]).sum()
            })
        };
        (0..self.cell.slots.len()).map(mean).collect()
    }
}
