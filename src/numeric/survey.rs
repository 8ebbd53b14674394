//! Finds where a density has its mass, and lays an axis over it.

use super::lanes::{exp, exp_row, log, log_row, vectorized};
use super::peaks::{Peak, Scan, climb_all, highest};
use super::{Interval, LANES, Row};

/// Peaks this far below the highest, in logarithms, hold no mass that matters.
const NEGLIGIBLE: f64 = 45.0;
/// A narrow one this far below may be nothing but rounding.
const ROUNDING: f64 = 30.0;
/// The first panels' edges around a peak, as the inverse sinh of the distance in its widths.
const BREAKS: [f64; 9] = [-3.0, -2.1, -1.4, -0.7, 0.0, 0.7, 1.4, 2.1, 3.0];

/// A coordinate v in which the bulk lies near 0 and the tails shrink fast: `centre + scale·sinh(v)` on the range's line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub range: Interval,
    pub centre: f64,
    pub scale: f64,
}

impl Axis {
    /// The points at `v`, and their derivatives in `v`.
    pub fn points(&self, v: &Row) -> (Row, Row) {
        points(self, v)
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
    fn points(axis: &Axis, v: &Row) -> (Row, Row) {
        let (mut t, mut stretch) = (Row::ZERO, Row::ZERO);
        for lane in 0..LANES {
            let up = exp(v[lane]);
            (t[lane], stretch[lane]) = (axis.centre + axis.scale * (up - 1.0 / up) / 2.0, up + 1.0 / up);
        }
        let (x, slope) = axis.range.points(&t);
        (x, Row::from_fn(|lane| slope[lane] * axis.scale * stretch[lane] / 2.0))
    }
}

vectorized! {
    fn coordinates(axis: &Axis, x: &Row) -> Row {
        let (Interval { low, high }, mut v) = (axis.range, *x);
        if axis.range != Interval::LINE {
            let (has_low, has_high) = (low.is_finite(), high.is_finite());
            match has_high {
                true => v.update(|_, x| log(if has_low { x - low } else { 1.0 } / (high - x))),
                false => v.update(|_, x| log(x - low)),
            }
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

impl Survey {
    /// Surveys a density from its logarithm, starting from a `guess`, and looking at every scale around each suspect.
    pub fn of_density(guess: Axis, suspects: &[f64], log_density: &mut dyn FnMut(&Row) -> Row) -> Option<Self> {
        Self::of_function(guess, suspects, &mut on_line(log_density))
    }

    /// Surveys any function of a point and of the map's derivative there. None if it is nowhere finite.
    pub fn of_function(guess: Axis, suspects: &[f64], height: &mut dyn FnMut(&Row, &Row) -> Row) -> Option<Self> {
        let around = |t: f64| {
            let widest = (t - guess.centre).abs().max(guess.scale);
            let gaps = std::iter::successors(Some(widest), |gap| Some(gap / 3.0));
            let resolved = gaps.take_while(move |gap| *gap > f64::EPSILON * t.abs()).take(LANES - 1);
            resolved.flat_map(move |gap| [t - gap, t + gap]).chain([t])
        };
        let positions = suspects.iter().map(|x| guess.range.to_line(*x)).filter(|t| t.is_finite());
        Self::new(guess, positions.clone().flat_map(around).collect(), positions.collect(), height)
    }

    /// The same, with one look at each of the `hints`, which is enough if a peak's slopes reach them.
    pub fn with_hints(guess: Axis, hints: &[f64], height: &mut dyn FnMut(&Row, &Row) -> Row) -> Option<Self> {
        let positions: Vec<f64> = hints.iter().map(|x| guess.range.to_line(*x)).collect();
        // A few hints may be kinks. Among many, each is too slight for a panel of its own.
        let marks = if hints.len() <= 16 { positions.clone() } else { Vec::new() };
        Self::new(guess, positions, marks, height)
    }

    /// Scans the `further` positions on the line too, and breaks at the `marks` among them that have mass.
    fn new(
        guess: Axis,
        mut further: Vec<f64>,
        marks: Vec<f64>,
        height: &mut dyn FnMut(&Row, &Row) -> Row,
    ) -> Option<Self> {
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
        further.retain(|t| reach.contains(*t));
        seen.extend(scan(&further));
        seen.sort_by(|a, b| a.0.total_cmp(&b.0));
        seen.dedup_by(|a, b| a.0 == b.0);

        let mut peaks = climb_all(&seen, &mut scan);
        let heaviest = peaks.iter().map(Peak::mass).fold(f64::NEG_INFINITY, f64::max);
        // Right on a jump, rounding can raise a spike that is a few numbers wide and weighs nothing.
        peaks.retain(|peak| peak.width > 1e3 * f64::EPSILON * peak.position.abs() || peak.mass() >= heaviest - 25.0);
        let height = peaks.first()?.height;
        // So it can where terms cancel at a double zero.
        peaks.retain(|peak| peak.height >= height - ROUNDING || peak.mass() >= heaviest - NEGLIGIBLE);
        let lowest = peaks[peaks.len() - 1].height.min(height - NEGLIGIBLE);
        let has_mass = |t: &f64| seen.get(seen.partition_point(|at| at.0 < *t)).is_some_and(|at| at.1 > lowest);
        let (axis, breaks) = lay_out(range, &peaks, marks.into_iter().filter(|t| reach.contains(*t)).filter(has_mass));
        let mut defined = seen.iter().filter(|(_, height)| height.is_finite());
        let is_open = [defined.next(), defined.next_back()].into_iter().flatten().any(|end| end.1 > height - 3.0);
        let peaks = peaks.iter().map(|peak| (peak.position, peak.width)).collect();
        (breaks.len() > 1).then_some(Self { axis, breaks, height, is_open, peaks })
    }

    /// Whether the coordinate `v` is more than sinh(`distance`) widths from every peak.
    pub fn is_in_tail(&self, v: f64, distance: f64) -> bool {
        let t = self.axis.centre + self.axis.scale * v.sinh();
        let widest = if self.axis.range == Interval::LINE { f64::INFINITY } else { 2.0 };
        self.peaks.iter().all(|peak| (t - peak.0).abs() > distance.sinh() * peak.1.min(widest))
    }
}

/// From a log density to its height on the range's line.
pub fn on_line(mut log_density: impl FnMut(&Row) -> Row) -> impl FnMut(&Row, &Row) -> Row {
    move |x, slope| {
        let (heights, stretch) = (log_density(x), log_row(slope));
        Row::from_fn(|lane| heights[lane] + stretch[lane])
    }
}

/// An axis over the peaks, with breaks at each one's own width and at the `marks`.
pub fn lay_out(range: Interval, peaks: &[Peak], marks: impl Iterator<Item = f64>) -> (Axis, Vec<f64>) {
    // Far from its centre an axis is coarse, so a narrow peak out there takes the centre from the highest.
    let is_blurred = |peak: &&Peak| (peak.position - peaks[0].position).abs() > 1e4 * peak.width;
    let narrowest = peaks.iter().filter(is_blurred).chain(&peaks[..1]).min_by(|a, b| a.width.total_cmp(&b.width));
    let Peak { position: centre, width: scale, .. } = *narrowest.expect("there is a peak");
    let bounded = |width: f64| if range == Interval::LINE { width } else { width.min(2.0) };
    let axis = Axis { range, centre, scale: bounded(scale) };
    let others = peaks.iter().filter(|peak| (peak.position - centre).abs() > 3.0 * scale || peak.width < scale / 4.0);
    let around = others.flat_map(|peak| {
        // Outward until the axis's own panels are as fine, or another peak is nearer.
        let gaps = peaks.iter().map(|other| (other.position - peak.position).abs()).filter(|gap| *gap > 0.0);
        let room = gaps.fold(f64::INFINITY, f64::min).min(scale.max((peak.position - centre).abs())) / 2.0;
        let steps = std::iter::successors(Some(1.5 * bounded(peak.width)), |step| Some(5.0 * step));
        let sides = steps.take_while(move |step| *step < room).flat_map(|step| [-step, step]);
        sides.chain([0.0]).map(|offset| peak.position + offset)
    });
    let limits = axis.limits();
    let mut breaks: Vec<f64> = around
        .chain(marks)
        .map(|t| axis.coordinate_on_line(t))
        .chain(BREAKS)
        .map(|v| v.max(limits.low).min(limits.high))
        .collect();
    breaks.sort_by(f64::total_cmp);
    breaks.dedup();
    (axis, breaks)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use crate::numeric::{Interval, Profile, Row};

    /// An equal mixture of normal laws, each given by its mean and standard deviation.
    fn mixture(parts: &[(f64, f64)]) -> Profile {
        let density = |x: f64| parts.iter().map(|(mean, sd)| (-((x - mean) / sd).powi(2) / 2.0).exp() / sd).sum();
        let suspects: Vec<f64> = parts.iter().map(|(mean, sd)| mean + 3.0 * sd).collect();
        Profile::with_suspects(Interval::LINE, 1e-11, &suspects, &mut |x| Row(x.map(density).map(f64::ln))).unwrap()
    }

    #[test]
    fn forty_peaks_get_their_shares() {
        let profile = mixture(&(0..40).map(|k| (100.0 * f64::from(k), 0.1)).collect::<Vec<_>>());
        assert_abs_diff_eq!(profile.tails(0, 1250.0).below, 13.0 / 40.0, epsilon = 1e-9);
    }

    #[test]
    fn a_narrow_peak_is_resolved_wherever_it_stands() {
        assert_abs_diff_eq!(mixture(&[(0.0, 1e-9), (1e6, 1.0)]).tails(0, 5.0).below, 0.5, epsilon = 1e-8);
        assert_abs_diff_eq!(mixture(&[(0.0, 1.0), (1e4, 1e-3)]).tails(0, 50.0).below, 0.5, epsilon = 1e-8);
        assert_abs_diff_eq!(mixture(&[(0.0, 1.0), (1.0, 1e-6)]).tails(0, 0.0).below, 0.25, epsilon = 1e-8);
    }
}
