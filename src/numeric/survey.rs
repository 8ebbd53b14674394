//! Finds where a density has its mass, and lays an axis over it.

use super::lanes::{exp_row, log, log_row, vectorized};
use super::{Interval, LANES, Row};

/// Peaks this far below the highest, in logarithms, hold no mass that matters.
const NEGLIGIBLE: f64 = 45.0;
const MAX_PEAKS: usize = 8;

/// A coordinate v in which the bulk lies near 0 and the tails shrink fast: `centre + scale·sinh(v)` on the range's line.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub range: Interval,
    pub centre: f64,
    pub scale: f64,
}

impl Axis {
    /// The points at `v`, and their derivatives in `v`.
    pub fn points(&self, v: &Row) -> (Row, Row) {
        let up = exp_row(v);
        let down = Row::from_fn(|lane| 1.0 / up[lane]);
        let (x, slope) =
            self.range.points(&Row::from_fn(|lane| self.centre + self.scale * (up[lane] - down[lane]) / 2.0));
        (x, Row::from_fn(|lane| slope[lane] * self.scale * (up[lane] + down[lane]) / 2.0))
    }

    pub fn point(&self, v: f64) -> (f64, f64) {
        let (x, slope) = self.range.point(self.centre + self.scale * v.sinh());
        (x, slope * self.scale * v.cosh())
    }

    pub fn coordinate(&self, x: f64) -> f64 {
        self.coordinate_on_line(self.range.to_line(x.clamp(self.range.low, self.range.high)))
    }

    /// NaN outside the range.
    pub fn coordinates(&self, x: &Row) -> Row {
        coordinates(self, x)
    }

    fn coordinate_on_line(&self, t: f64) -> f64 {
        ((t - self.centre) / self.scale).asinh()
    }

    pub fn limits(&self) -> Interval {
        let reach = self.range.reach();
        Interval::new(self.coordinate_on_line(reach.low), self.coordinate_on_line(reach.high))
    }

    /// The spacing of floating-point numbers at the centre, in units of the scale.
    pub fn resolution(&self) -> f64 {
        let (x, slope) = self.point(0.0);
        f64::EPSILON * x.abs() / slope
    }
}

vectorized! {
    fn coordinates(axis: &Axis, x: &Row) -> Row {
        let (Interval { low, high }, mut v) = (axis.range, *x);
        if axis.range != Interval::LINE {
            let (has_low, has_high) = (low.is_finite(), high.is_finite());
            v.update(|_, x| log(if has_low { x - low } else { 1.0 } / if has_high { high - x } else { 1.0 }));
        }
        v.update(|_, t| {
            let offset = (t - axis.centre) / axis.scale;
            log(offset.abs() + offset.mul_add(offset, 1.0).sqrt()).copysign(offset)
        });
        v
    }
}

pub struct Survey {
    pub axis: Axis,
    /// The first panels' edges, in the axis's coordinate.
    pub breaks: Vec<f64>,
    /// The largest log density on the range's line.
    pub height: f64,
    /// Whether it is still high at the farthest point seen.
    pub is_open: bool,
    /// Each peak's position on the range's line, with a width. The highest is first.
    pub peaks: Vec<(f64, f64)>,
}

/// Positions on the line with their heights, in order.
type Scan = Vec<(f64, f64)>;

impl Survey {
    /// Surveys a density from its logarithm, starting from a `guess` and also trying the points in `suspects`.
    pub fn of_density(guess: Axis, suspects: &[f64], log_density: &mut dyn FnMut(&Row) -> Row) -> Option<Self> {
        Self::of_function(guess, suspects, &mut |x, slope| {
            let (heights, stretch) = (log_density(x), log_row(slope));
            Row::from_fn(|lane| heights[lane] + stretch[lane])
        })
    }

    /// Surveys any function of a point and of the map's derivative there. None if it is nowhere finite.
    pub fn of_function(guess: Axis, suspects: &[f64], height: &mut dyn FnMut(&Row, &Row) -> Row) -> Option<Self> {
        let (range, reach) = (guess.range, guess.range.reach());
        let mut scan = |positions: &[f64]| -> Scan {
            let mut found = Scan::with_capacity(positions.len());
            for group in positions.chunks(LANES) {
                let (x, slope) = range.points(&Row::padded(group));
                let heights = height(&x, &slope);
                found.extend(
                    group
                        .iter()
                        .zip(heights.0)
                        .map(|(t, value)| (*t, if value.is_finite() { value } else { f64::NEG_INFINITY })),
                );
            }
            found
        };
        let spread = |low: f64, high: f64| {
            let growth = exp_row(&Row::from_fn(|lane| low + (high - low) * lane as f64 / (LANES - 1) as f64));
            growth.map(|up| (guess.centre + guess.scale * (up - 1.0 / up) / 2.0).max(reach.low).min(reach.high))
        };
        let limits = guess.limits();
        let mut seen = scan(&spread(limits.low.max(-7.0), limits.high.min(7.0)));
        if matches!(highest(&seen), 0 | 63) {
            seen.extend(scan(&spread(limits.low, limits.high)));
        }
        let suspects: Vec<f64> = suspects.iter().map(|x| range.to_line(*x)).filter(|t| reach.contains(*t)).collect();
        let suspects = scan(&suspects);
        seen.extend(&suspects);
        seen.sort_by(|a, b| a.0.total_cmp(&b.0));
        seen.dedup_by(|a, b| a.0 == b.0);

        let is_peak = |at: &usize| {
            (*at == 0 || seen[at - 1].1 < seen[*at].1)
                && seen.get(at + 1).is_none_or(|next| next.1 <= seen[*at].1)
                && seen[*at].1.is_finite()
        };
        let mut tops: Vec<usize> = (0..seen.len()).filter(is_peak).collect();
        tops.sort_by(|a, b| seen[*b].1.total_cmp(&seen[*a].1));
        let mut peaks: Vec<Peak> =
            tops.into_iter().take(MAX_PEAKS).map(|top| climb(&seen, top, &mut scan, 40)).collect();
        peaks.sort_by(|a, b| b.height.total_cmp(&a.height));
        let Peak { position: centre, width: scale, height } = *peaks.first()?;
        peaks.retain(|peak| peak.height >= height - NEGLIGIBLE);

        let axis = Axis { range, centre, scale: if range == Interval::LINE { scale } else { scale.min(2.0) } };
        let others = peaks[1..]
            .iter()
            .filter(|peak| (peak.position - centre).abs() > 3.0 * scale || peak.width < scale / 4.0)
            .map(|peak| peak.position);
        let few = suspects
            .iter()
            .filter(|suspect| suspects.len() <= 16 && suspect.1 > height - NEGLIGIBLE)
            .map(|suspect| suspect.0);
        let marks = others.chain(few).map(|t| axis.coordinate_on_line(t));
        let limits = axis.limits();
        let mut breaks: Vec<f64> = [-3.0, -2.1, -1.4, -0.7, 0.0, 0.7, 1.4, 2.1, 3.0]
            .into_iter()
            .chain(marks)
            .map(|v| v.max(limits.low).min(limits.high))
            .collect();
        breaks.sort_by(f64::total_cmp);
        breaks.dedup();
        let mut defined = seen.iter().filter(|(_, height)| height.is_finite());
        let is_open = [defined.next(), defined.next_back()].into_iter().flatten().any(|end| end.1 > height - 3.0);
        let peaks = peaks.iter().map(|peak| (peak.position, peak.width)).collect();
        (breaks.len() > 1).then_some(Self { axis, breaks, height, is_open, peaks })
    }
}

#[derive(Clone, Copy)]
struct Peak {
    position: f64,
    width: f64,
    height: f64,
}

fn highest(scan: &[(f64, f64)]) -> usize {
    (0..scan.len()).fold(0, |best, at| if scan[at].1 > scan[best].1 { at } else { best })
}

/// Zooms in on a local maximum until its neighbours are nearly as high.
fn climb(seen: &[(f64, f64)], top: usize, scan: &mut dyn FnMut(&[f64]) -> Scan, zooms: usize) -> Peak {
    let (position, height) = seen[top];
    let (left, right) = (seen[top.saturating_sub(1)], seen[(top + 1).min(seen.len() - 1)]);
    let span = right.0 - left.0;
    if height - left.1.min(right.1) > 2.0 && zooms > 0 && span > 64.0 * f64::EPSILON * position.abs() {
        let half = LANES / 2;
        let side = |end: f64, step: usize| position + (end - position) * step as f64 / half as f64;
        let positions: Vec<f64> =
            (0..=half).rev().map(|step| side(left.0, step)).chain((1..half).map(|step| side(right.0, step))).collect();
        let mut closer = scan(&positions);
        closer.push(right);
        closer.dedup_by(|a, b| a.0 == b.0);
        return climb(&closer, highest(&closer), scan, zooms - 1);
    }
    let fallen = |point: &&(f64, f64)| point.1 < height - 1.0;
    let before = seen[..top].iter().rev().find(fallen).unwrap_or(&seen[0]).0;
    let after = seen[top..].iter().find(fallen).unwrap_or(&seen[seen.len() - 1]).0;
    let nearer =
        [position - before, after - position].into_iter().filter(|gap| *gap > 0.0).fold(f64::INFINITY, f64::min);
    Peak { position, width: ((after - before) / 3.0).min(2.0 * nearer).max(f64::MIN_POSITIVE), height }
}
