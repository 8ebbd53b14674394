//! The trapezoid rule along an axis, for a smooth integrand whose tails die away.

use itertools::Itertools;

use super::{Interval, LANES, Row, Sums};

/// One row of nodes this far apart reaches 27 widths out.
const STEP: f64 = 0.125;
const HALVINGS: usize = 2;

/// The error of a rule, if it is `allowed`. The rule has just moved by `gap`, and had moved by `before`, of its `size`.
/// Each halving about squares the error. So it falls at least as it has just fallen, and a far smaller gap is luck.
pub fn settled([before, gap]: [f64; 2], size: f64, allowed: f64) -> Option<f64> {
    let gap = gap.max(before * before / size);
    Some(gap * (gap / before).min(1.0)).filter(|error| *error <= allowed && gap <= 1e4 * allowed)
}

/// `f` gives the integrand and its errors. Unless the tails vanish within the first row and the rule settles,
/// the result is the share of the integral that those errors make up in its bulk.
pub fn trapezoid(limits: Interval, tolerance: f64, f: &mut dyn FnMut(&Row) -> [Row; 2]) -> Result<Sums, f64> {
    let mut at = |places: &[f64]| {
        let rows = places.chunks(LANES).map(|group| (f(&Row::padded(group)), group.len()));
        rows.flat_map(|([values, errors], count)| values.0.into_iter().zip(errors.0).take(count)).collect_vec()
    };
    // Just off the centre, where a formula may be 0/0. Midway, an even integrand would show no gap.
    let places = (-32..32).map(|node| STEP * (f64::from(node) + 0.03)).filter(|v| limits.contains(*v)).collect_vec();
    let mut nodes = places.iter().copied().zip(at(&places)).collect_vec();
    // Far in a tail a value may be lost, and the last one before it stands for the rest.
    let is_lost = |(_, (value, error)): &(f64, (f64, f64))| !(value + error).is_finite();
    nodes.truncate(nodes.iter().rposition(|node| !is_lost(node)).ok_or(0.0)? + 1);
    nodes.drain(..nodes.iter().position(|node| !is_lost(node)).ok_or(0.0)?);
    let beyond = STEP * (nodes[0].1.0.abs() + nodes[nodes.len() - 1].1.0.abs());
    let (mut step, mut noise) = (STEP, 0.0);
    for halvings in 0..=HALVINGS {
        let sum =
            |stride: usize| step * stride as f64 * nodes.iter().step_by(stride).map(|(_, own)| own.0).sum::<f64>();
        let (size, errors) =
            nodes.iter().fold((0.0, 0.0), |sums, (_, own)| (sums.0 + step * own.0.abs(), sums.1 + step * own.1));
        let allowed = (tolerance * size).max(errors);
        noise = step * nodes.iter().filter(|(v, _)| v.abs() < 2.0).map(|(_, own)| own.1).sum::<f64>() / size;
        // Rounding can ruin an integrand far out, where a mesh need not go.
        let is_ruined = errors > 100.0 * tolerance.max(noise) * size;
        (size.is_normal() && beyond <= allowed && !is_ruined).then_some(()).ok_or(noise)?;
        if let Some(error) = settled([(sum(2) - sum(4)).abs(), (sum(1) - sum(2)).abs()], size, allowed) {
            return Ok(Sums { mass: sum(1), size, error: error + beyond + errors });
        } else if halvings < HALVINGS {
            step /= 2.0;
            let between = nodes[1..].iter().map(|(v, _)| v - step).collect_vec();
            nodes = nodes.into_iter().interleave(between.iter().copied().zip(at(&between))).collect();
        }
    }
    Err(noise)
}
