//! Integrates many nuisance parameters out by importance sampling, on scrambled Sobol points.

use std::sync::Arc;

use itertools::Itertools;

use super::nest::{Field, Masses};
use crate::numeric::Row;
use crate::numeric::lanes::{exp_row, log_row};
use crate::numeric::special::normal_quantile;

/// A score is sinh(BEND·x)/BEND for a normal x, so that its tails are heavier than the density's.
const BEND: f64 = 0.35;

/// The same points serve every value of the interest, so the integral is smooth in it.
#[derive(Clone)]
pub struct Sample {
    /// Each point's scores, and last the logarithm of its weight.
    points: Arc<[Vec<Row>]>,
}

impl Sample {
    /// `scramble` gives each lane's seed.
    pub fn new(depth: usize, count: u32, scramble: impl Fn(usize) -> u32) -> Self {
        let point = |index: u32| {
            let normal = |level: u32, lane: usize| {
                // The points are multiples of 2^−23, and may be 0.
                normal_quantile(f64::from(sobol_burley::sample(index, level, scramble(lane))) + 0.5f64.powi(24))
            };
            let is_shared = scramble(0) == scramble(1);
            let row = |level: u32| {
                if is_shared { Row::splat(normal(level, 0)) } else { Row::from_fn(|lane| normal(level, lane)) }
            };
            let normals = (0..depth as u32 - 1).map(row).collect_vec();
            let weight = |x: f64| x * x / 2.0 + (BEND * x).cosh().ln();
            let weights =
                Row::from_fn(|lane| normals.iter().map(|row| weight(row[lane])).sum::<f64>() - f64::from(count).ln());
            normals.iter().map(|row| Row(row.map(|x| (BEND * x).sinh() / BEND))).chain([weights]).collect()
        };
        Self { points: (0..count).map(point).collect() }
    }

    /// The integral at the interest's score. The field's peak is about 1.
    pub fn integrate(&self, field: &mut impl Field, score: &Row, masses: &mut Masses) {
        field.place(0, score);
        let mut sums = vec![Row::ZERO; masses.logs.len()];
        for point in self.points.iter() {
            let (weight, scores) = point.split_last().expect("a point has a weight");
            scores.iter().enumerate().for_each(|(level, score)| field.place(level + 1, score));
            field.read(masses);
            for (sum, logs) in sums.iter_mut().zip(&masses.logs) {
                let terms = exp_row(&Row::from_fn(|lane| logs[lane] + weight[lane]));
                sum.update(|lane, sum| if terms[lane].is_nan() { sum } else { sum + terms[lane] });
            }
        }
        masses.logs = sums.iter().map(log_row).collect();
        masses.errors.fill(Row::ZERO);
    }
}
