//! The global maximum of one data set's likelihood.

use itertools::Itertools;

use super::data::Data;
use super::landscape::{Landscape, Reading};
use super::likelihood::{Likelihood, inside};
use super::search::{Fate, Goal, fate_at, places, search};
use crate::numeric::peaks::{Peak, climb_all};
use crate::numeric::{Interval, LANES, Row, roots};

#[derive(Clone, Copy, Debug)]
pub struct Maximum {
    /// It may be an end of the range.
    pub top: f64,
    /// A point inside the range where the likelihood is nearly as high, and its width in θ there.
    pub near: f64,
    pub width: f64,
    height: f64,
}

impl Likelihood {
    /// None if the likelihood is nowhere positive.
    pub fn global_maximum(&mut self, data: &Data<f64>) -> Option<Maximum> {
        let (ranges, hints) = (self.ranges(data), self.hints(data));
        let mut landscape = Landscape::new(self, None, data);
        let Some(cells) = search(&mut landscape, &ranges, Goal::Maximum) else {
            // Only a wave has so many peaks, and one near the guess is as good as any.
            return self.scanned_maximum(data);
        };
        let hints = hints.into_iter().filter(|hint| fate_at(&cells, *hint) == Fate::Open).collect_vec();
        let mut found = Vec::new();
        for range in ranges {
            let seen = read(&mut landscape, &places(&cells, range, &hints));
            let lowest = |seen: &[(f64, Reading)]| seen.iter().map(|(x, at)| (*x, at.least())).collect_vec();
            let peaks = climb_all(&lowest(&seen), &mut |points| {
                let readings = points.iter().zip(landscape.read(points));
                readings.map(|(x, at)| (*x, if at[0].is_sound() { at[0].least() } else { f64::NEG_INFINITY })).collect()
            });
            found.push((range, seen, peaks));
        }
        let Some(highest) =
            found.iter().filter_map(|(.., peaks)| peaks.first()).map(|peak| peak.height).reduce(f64::max)
        else {
            // Where rounding drowns the likelihood, the score may still be sound.
            return self.scanned_maximum(data).filter(|_| !cells.is_empty());
        };
        let mut maxima = Vec::new();
        for (range, seen, mut peaks) in found {
            peaks.retain(|peak| peak.height > highest - 3.0);
            for group in peaks.chunks(LANES) {
                maxima.extend(self.polished(data, range, group).into_iter().map(|peak| settled(peak, range, &seen)));
            }
        }
        maxima.into_iter().reduce(|best, next| if next.height > best.height + 1e-12 { next } else { best })
    }

    fn scanned_maximum(&mut self, data: &Data<f64>) -> Option<Maximum> {
        let ((top, width), range) = (self.maximum(data)?, self.guess.range);
        let near = inside(self.guess, &Row::splat(top))[0];
        Some(Maximum { top, near, width: width * range.point(range.to_line(near)).1, height: 0.0 })
    }

    /// Each peak, moved to where the score is 0 if that is no lower.
    fn polished(&mut self, data: &Data<f64>, range: Interval, peaks: &[Peak]) -> Vec<Peak> {
        let row = |part: fn(&Peak) -> f64| Row::padded(&peaks.iter().map(part).collect_vec());
        let slopes = self.slopes.as_mut().expect("the maximum was asked for");
        let (own, width) = (slopes.load(data), if self.has_kinks { 1e-12 } else { 1e-8 });
        let starts = row(|peak| peak.position);
        let tops = roots::rising(&starts, &row(|peak| peak.width / 4.0), width, |theta| {
            let values = slopes.at(&own, theta);
            [0, 1].map(|order| {
                Row::from_fn(|lane| if range.contains(theta[lane]) { -values[order][lane] } else { f64::NAN })
            })
        });
        let tops = Row::from_fn(|lane| if range.contains(tops[lane]) { tops[lane] } else { starts[lane] });
        let readings = Landscape::unbounded(self, data).read(&tops[..peaks.len()]);
        let better = |((peak, position), at): ((&Peak, f64), Vec<Reading>)| match at[0].is_sound()
            && at[0].most() >= peak.height - 1e-6
        {
            true => Peak { position, height: at[0].least().max(peak.height), ..*peak },
            false => *peak,
        };
        peaks.iter().zip(tops.0).zip(readings).map(better).collect()
    }
}

/// The points whose readings are sound.
fn read(landscape: &mut Landscape, points: &[f64]) -> Vec<(f64, Reading)> {
    points.iter().zip(landscape.read(points)).map(|(x, at)| (*x, at[0])).filter(|(_, at)| at.is_sound()).collect()
}

/// A peak is a maximum inside the range only if the likelihood falls on both sides by more than rounding could make it.
fn settled(peak: Peak, range: Interval, seen: &[(f64, Reading)]) -> Maximum {
    let Peak { position, width, height } = peak;
    let (before, after) = seen.split_at(seen.partition_point(|(x, _)| *x < position));
    let falls = |side: &[(f64, Reading)]| side.iter().any(|(_, at)| at.most() < height - 1e-12);
    // Toward an end the likelihood levels off, and only its shoulder tells its scale.
    let shoulder = |end: f64, side: &mut dyn Iterator<Item = &(f64, Reading)>| {
        let low = side.filter(|(_, at)| at.value.is_finite()).find_or_last(|(_, at)| at.value < height - 0.5);
        let near = low.map_or(position, |(x, _)| *x);
        let width = if end.is_finite() { (near - end).abs() } else { near.abs().max(1.0) };
        Maximum { top: end, near, width, height }
    };
    match (falls(before), falls(after)) {
        (true, true) => Maximum { top: position, near: position, width, height },
        (true, false) => shoulder(range.high, &mut before.iter().rev()),
        (false, true) => shoulder(range.low, &mut after.iter()),
        (false, false) => {
            let (near, width) = range.point(0.0);
            Maximum { top: near, near, width, height }
        }
    }
}
