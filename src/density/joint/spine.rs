//! Where one data set's nuisance parameters have their mass, given the interest: followed outward from the mode, step by step.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::density::Density;
use super::track::Track;
use crate::numeric::Row;
use crate::numeric::mode::{Mode, Position};

/// Each knot lies this many times farther from the mode than the one before.
const GROWTH: f64 = 1.6;
const FIRST: f64 = 1.5;

/// The peak at one score of the interest.
#[derive(Clone)]
struct Knot {
    score: f64,
    /// Of the nuisance parameters.
    centre: Position,
    spread: DMatrix<f64>,
}

/// The knots below the mode and those above it, each from the mode outward.
pub struct Spine([Vec<Knot>; 2]);

impl Spine {
    pub fn new(mode: &Mode) -> Self {
        let (centre, spread) = (mode.centre.clone().remove_row(0), mode.spread.clone().remove_row(0).remove_column(0));
        Self([(); 2].map(|()| vec![Knot { score: 0.0, centre: centre.clone(), spread: spread.clone() }]))
    }

    /// Sets each lane's tracks from the two knots around its score.
    pub fn lay(&mut self, density: &mut Density<f64>, scores: &Row, tracks: &mut [Track]) {
        for (lane, score) in scores.iter().enumerate().filter(|_| tracks.len() > 1).collect_vec() {
            let knots = &mut self.0[usize::from(*score > 0.0)];
            while knots.len() < 2 || knots[knots.len() - 1].score.abs() < score.abs() {
                knots.push(next(knots, if *score > 0.0 { 1.0 } else { -1.0 }, density));
            }
            let outer = knots.partition_point(|knot| knot.score.abs() < score.abs()).max(1);
            let (near, far, mode) = (&knots[outer - 1], &knots[outer], &density.mode);
            let share = (score - near.score) / (far.score - near.score);
            let (centre, spread) =
                (near.centre.lerp(&far.centre, share), &near.spread * (1.0 - share) + &far.spread * share);
            let mut before = vec![*score];
            for (level, track) in tracks.iter_mut().enumerate().skip(1) {
                let (row, own) = (mode.spread.row(level), level - 1);
                let predicted: f64 =
                    mode.centre[level] + before.iter().zip(row.iter()).map(|(z, slope)| z * slope).sum::<f64>();
                // How it moves with the score before it, beyond what the mode's own slope does.
                let slope = own.checked_sub(1).map_or(0.0, |parent| {
                    (spread[(own, parent)] / spread[(parent, parent)] * mode.spread[(own, own)] - row[own]) / row[level]
                });
                before.push((centre[own] - predicted) / row[level]);
                track.set_lane(lane, [before[level], spread[(own, own)] / row[level], before[own], slope]);
            }
        }
    }
}

fn next(knots: &[Knot], side: f64, density: &mut Density<f64>) -> Knot {
    let (last, mode) = (&knots[knots.len() - 1], &density.mode);
    let score = if last.score == 0.0 { side * FIRST } else { GROWTH * last.score };
    let t = mode.centre[0] + score * mode.spread[(0, 0)];
    let trend = match knots {
        [.., earlier, _] => (&last.centre - &earlier.centre) / (last.score - earlier.score),
        _ => mode.spread.column(0).clone_owned().remove_row(0),
    };
    let onward = [0.0, 0.4, 0.63, 1.0].map(|share| &last.centre + &trend * (share * (score - last.score)));
    let mut heights = |nuisance: &[Position]| {
        density.heights(&nuisance.iter().map(|own| own.clone().insert_row(0, t)).collect_vec(), Density::guide)
    };
    let starts = [&onward[..], &[knots[0].centre.clone()]].concat();
    let tried = heights(&starts).into_iter().zip(starts).filter(|(height, _)| height.is_finite());
    let start = tried.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, start)| start);
    match start.and_then(|start| Mode::climb(start, last.spread.clone(), &mut heights)).filter(|found| found.is_peak) {
        Some(found) => Knot { score, centre: found.centre, spread: found.spread },
        None => Knot { score, ..last.clone() },
    }
}
