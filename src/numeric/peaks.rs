//! The local maxima of a function, from a scan of it.

use super::LANES;

const ZOOMS: usize = 40;

/// Positions with their heights, in order. Where the function is not finite, the height is −∞.
pub type Scan = Vec<(f64, f64)>;

#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub position: f64,
    pub width: f64,
    pub height: f64,
}

impl Peak {
    /// Roughly the logarithm of the mass under it.
    pub fn mass(&self) -> f64 {
        self.height + self.width.ln()
    }
}

/// Every peak that stands out from rounding, climbed by further calls of `scan`. The highest is first.
pub fn climb_all(seen: &[(f64, f64)], scan: &mut dyn FnMut(&[f64]) -> Scan) -> Vec<Peak> {
    let mut peaks: Vec<Peak> = tops(seen).into_iter().map(|top| climb(seen, top, scan, ZOOMS)).collect();
    peaks.sort_by(|a, b| b.height.total_cmp(&a.height));
    peaks
}

/// The indices of the local maxima that a dip parts from any higher point.
pub fn tops(seen: &[(f64, f64)]) -> Vec<usize> {
    let is_above = |a: f64, b: f64| a - 1e-3 - 1e-9 * a.abs() > b;
    let (mut tops, mut top, mut floor) = (Vec::new(), None::<usize>, f64::NEG_INFINITY);
    for (at, (_, height)) in seen.iter().copied().enumerate() {
        match top {
            Some(best) if is_above(seen[best].1, height) => {
                tops.push(best);
                (top, floor) = (None, height);
            }
            Some(best) if height <= seen[best].1 => {}
            None if !is_above(height, floor) => floor = floor.min(height),
            _ => top = Some(at),
        }
    }
    tops.extend(top);
    tops
}

pub fn highest(scan: &[(f64, f64)]) -> usize {
    (0..scan.len()).fold(0, |best, at| if scan[at].1 > scan[best].1 { at } else { best })
}

/// Zooms in on a local maximum until its neighbours are nearly as high.
fn climb(seen: &[(f64, f64)], top: usize, scan: &mut dyn FnMut(&[f64]) -> Scan, zooms: usize) -> Peak {
    let (position, height) = seen[top];
    let (left, right) = (seen[top.saturating_sub(1)], seen[(top + 1).min(seen.len() - 1)]);
    let fallen = |point: &&(f64, f64)| point.1 < height - 1.0;
    let sides = [seen[..top].iter().rev().find(fallen), seen[top..].iter().find(fallen)];
    let [before, after] = [sides[0].unwrap_or(&seen[0]).0, sides[1].unwrap_or(&seen[seen.len() - 1]).0];
    let (is_steep, is_outermost) = (height - left.1.min(right.1) > 2.0, zooms == ZOOMS);
    // At the brink of a cliff only the gentle side tells a width, and it shows that from farther away.
    let gentle = || {
        if is_outermost || !sides.contains(&None) { (position - before).max(after - position) / 1.5 } else { f64::NAN }
    };
    if is_steep && zooms > 0 && right.0 - left.0 > 64.0 * f64::EPSILON * position.abs() {
        let half = LANES / 2;
        let side = |end: f64, step: usize| position + (end - position) * step as f64 / half as f64;
        let positions: Vec<f64> =
            (0..=half).rev().map(|step| side(left.0, step)).chain((1..half).map(|step| side(right.0, step))).collect();
        let mut closer = scan(&positions);
        closer.push(right);
        closer.dedup_by(|a, b| a.0 == b.0);
        let peak = climb(&closer, highest(&closer), scan, zooms - 1);
        return if peak.width.is_nan() { Peak { width: gentle(), ..peak } } else { peak };
    }
    let nearer =
        [position - before, after - position].into_iter().filter(|gap| *gap > 0.0).fold(f64::INFINITY, f64::min);
    let width = ((after - before) / 3.0).min(2.0 * nearer).max(f64::MIN_POSITIVE);
    Peak { position, width: if is_steep && sides.contains(&None) && !is_outermost { f64::NAN } else { width }, height }
}
