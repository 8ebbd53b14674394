//! The law of a mean of independent terms, by inverting its characteristic function.

use std::f64::consts::PI;

use nalgebra::Complex;

use crate::kernel::Machine;
use crate::model::Conditional;
use crate::numeric::chebyshev::{POINTS, RULE};
use crate::numeric::{LANES, Profile, Row, Tails};

const MAX_FREQUENCIES: usize = 20_000;
/// The most that a phase may turn within one panel.
const TURN: f64 = 5.0;

/// The tails at `value` of the mean of `size` terms. `term` takes a draw of the `law` to one term.
pub fn tails_of_mean(law: &mut Conditional, term: &mut Machine, size: usize, value: f64) -> Option<Tails> {
    let (profile, n) = (law.profile(&[]).ok()?, size as f64);
    let coarse = points(&profile, law, term, 0.0);
    let mean: f64 = coarse.iter().map(|(s, weight)| s * weight).sum();
    let sd = coarse.iter().map(|(s, weight)| (s - mean).powi(2) * weight).sum::<f64>().sqrt();
    let extent = coarse.iter().filter(|(_, weight)| *weight > 1e-14).map(|(s, _)| (s - mean).abs()).fold(0.0, f64::max);
    // The sum stays within `reach` of its mean, so frequencies this close together alias nothing.
    let (reach, gap) = (extent + 7.0 * sd * n.sqrt(), n * (value - mean));
    if gap.abs() > reach {
        return Some(Tails::of_level(f64::from(gap > 0.0)));
    }
    let step = 2.0 * PI / (reach + gap.abs());
    let mut count = (10.0 / (sd * n.sqrt() * step)).ceil() as usize;
    while count < MAX_FREQUENCIES {
        let fine = points(&profile, law, term, step * count as f64);
        let turns: Vec<Complex<f64>> = fine.iter().map(|(s, _)| Complex::from_polar(1.0, step * (s - mean))).collect();
        let mut phases: Vec<Complex<f64>> =
            fine.iter().map(|(s, weight)| Complex::from_polar(*weight, step * (s - mean) / 2.0)).collect();
        let (mut excess, mut quiet) = (0.0, 0);
        for k in (0..count).map(|k| k as f64 + 0.5) {
            let whole = phases.iter().sum::<Complex<f64>>().powu(size as u32);
            excess += (whole * Complex::from_polar(1.0, -k * step * gap)).im / (PI * k);
            quiet = if whole.norm() < 1e-9 { quiet + 1 } else { 0 };
            if quiet > 3 {
                return Some(Tails::of_level((0.5 - excess).clamp(0.0, 1.0)));
            }
            phases.iter_mut().zip(&turns).for_each(|(phase, turn)| *phase *= turn);
        }
        count *= 3;
    }
    None
}

/// Values of the term with their probabilities, close enough together for frequencies up to `highest`.
fn points(profile: &Profile, law: &mut Conditional, term: &mut Machine, highest: f64) -> Vec<(f64, f64)> {
    let mut pending: Vec<(f64, f64)> = profile.mesh.panels.iter().map(|panel| (panel.low, panel.high)).collect();
    let mut points = Vec::new();
    while !pending.is_empty() {
        let group = pending.split_off(pending.len().saturating_sub(LANES / POINTS));
        let panel = |lane: usize| group[(lane / POINTS).min(group.len() - 1)];
        let (u, slope) = profile.axis.points(&Row::from_fn(|lane| {
            panel(lane).0 + (panel(lane).1 - panel(lane).0) * (RULE.nodes[lane % POINTS] + 1.0) / 2.0
        }));
        let (logs, terms) = (law.log_density(&u), term.call(&[u]).output(0));
        for (index, (low, high)) in group.iter().copied().enumerate() {
            let weight = |lane: usize| {
                (logs[lane] - profile.offset).exp() * slope[lane] * RULE.weights[lane % POINTS] * (high - low)
            };
            let own: Vec<(f64, f64)> = (index * POINTS..(index + 1) * POINTS)
                .map(|lane| (terms[lane], weight(lane)))
                .filter(|(s, weight)| s.is_finite() && *weight > 1e-17)
                .collect();
            let variation: f64 = own.windows(2).map(|pair| (pair[1].0 - pair[0].0).abs()).sum();
            if variation * highest > TURN && own.iter().any(|(_, weight)| *weight > 1e-12) {
                pending.extend([(low, (low + high) / 2.0), ((low + high) / 2.0, high)]);
            } else {
                points.extend(own);
            }
        }
    }
    let total: f64 = points.iter().map(|(_, weight)| weight).sum();
    points.into_iter().map(|(s, weight)| (s, weight / total)).collect()
}
