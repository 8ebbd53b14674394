//! Looks at a study's pilot for mass that the fast paths would miss: far modes, narrow bumps, poles and gaps.

use itertools::Itertools;
use rayon::prelude::*;

use super::adaptive::Fiducial;
use super::data::Data;
use super::function::Function;
use super::landscape::{Landscape, Reading};
use super::likelihood::{Likelihood, inside};
use super::search::{Cell, Goal, search};
use crate::numeric::peaks::{Peak, Scan, climb_all, tops};
use crate::numeric::{Interval, LANES, Row};

/// A valley this deep, in logarithms, hides what lies beyond it from a grid's guard.
const VALLEY: f64 = 12.0;
/// How many of the pilot's data sets are searched for peaks. The others test what is made of those.
const SEARCHED: usize = 24;

/// What the pilot has shown.
#[derive(Clone, Default)]
pub struct Findings {
    /// Peaks that are not to be found by going uphill from θ0, in order on the range's line.
    pub haunts: Vec<Peak>,
    /// Whether the fast paths must be tested before they are trusted.
    pub is_intricate: bool,
    /// Whether each maximum must be found by bounds.
    pub hides_maxima: bool,
}

impl Likelihood {
    /// Call once the guess is calibrated.
    pub fn scout(&mut self, mut fiducial: Option<&mut Fiducial>, pilot: &Data<Row>) {
        let thetas = [-1.0, 1.0].map(|way| self.guess.range.point(self.guess.centre + way * self.guess.scale).0);
        let jacobians = fiducial.iter_mut().map(|own| (&mut own.jacobians, false));
        for (Function { sums, size, .. }, is_likelihood) in jacobians.chain([(&mut self.value, true)]) {
            let tabulated = sums.iter_mut().filter(|sum| sum.is_worth_a_table(*size));
            tabulated.for_each(|sum| sum.test_table(thetas, is_likelihood, &pilot.raw));
        }
        let mut haunts = if self.support.is_none() { self.peaks_past_valleys(pilot) } else { Vec::new() };
        let is_intricate = !haunts.is_empty()
            || (self.support.is_some() && (0..SEARCHED).any(|lane| self.ranges(&pilot.lane(lane)).len() > 1))
            || !self.is_plain(fiducial.as_deref_mut(), &pilot.lane(0));
        if !is_intricate {
            return;
        }
        let range = self.guess.range;
        for lane in 0..self.searched() {
            let mut data = pilot.lane(lane);
            let mut peaks = Vec::new();
            if let Some(fiducial) = fiducial.as_deref_mut() {
                fiducial.complete(self, &mut data);
                peaks.extend(fiducial.peaks(self, &data).into_iter().map(|peak| (peak.position, peak.width)));
            }
            peaks.extend(
                self.slopes.is_some().then(|| self.global_maximum(&data)).flatten().map(|top| (top.near, top.width)),
            );
            haunts.extend(peaks.into_iter().map(|(theta, width)| {
                let position = range.to_line(theta);
                Peak { position, width: width / range.point(position).1, height: 0.0 }
            }));
        }
        haunts.retain(|peak| peak.width.is_normal());
        haunts.sort_by(|a, b| a.position.total_cmp(&b.position));
        let haunts = haunts.into_iter().dedup_by(|a, b| b.position - a.position < 2.0 * a.width.min(b.width)).collect();
        self.findings = Findings { haunts, is_intricate, hides_maxima: false };
        self.findings.hides_maxima = self.slopes.is_some() && self.misses_maxima(pilot);
    }

    /// A likelihood with a root in it has no bounds, so each search is long and a few must do.
    pub(super) fn searched(&self) -> usize {
        if self.value.formulas.is_closed_form(0) { SEARCHED } else { 2 }
    }

    /// The peaks that a deep valley parts from θ0, and that are not far too low in every data set.
    fn peaks_past_valleys(&mut self, pilot: &Data<Row>) -> Vec<Peak> {
        const NODES: i32 = 40;
        let (guess, reach, loaded) = (self.guess, self.guess.range.reach(), self.value.load(pilot));
        let positions = (-NODES..=NODES).map(|node| guess.centre + 3.0 * guess.scale * (f64::from(node) / 4.0).sinh());
        let positions = positions.filter(|t| reach.contains(*t)).collect_vec();
        let heights_at = |value: &mut Function, t: &f64| value.at(&loaded, &Row::splat(guess.range.point(*t).0))[0];
        let rows: Vec<Row> = positions.par_iter().with_min_len(8).map_init(|| self.value.clone(), heights_at).collect();
        let at_truth = heights_at(&mut self.value, &guess.centre);
        let (mut found, middle) = (Vec::new(), positions.partition_point(|t| *t < guess.centre));
        for lane in 0..SEARCHED {
            let scan: Scan =
                positions.iter().zip(&rows).map(|(t, row)| (*t, row[lane].max(f64::NEG_INFINITY))).collect();
            let is_hidden = |peak: &(f64, f64)| {
                let at = positions.partition_point(|t| *t < peak.0).min(scan.len() - 1);
                scan[at.min(middle)..at.max(middle)]
                    .iter()
                    .any(|(_, height)| *height < peak.1.min(at_truth[lane]) - VALLEY)
            };
            let tops = tops(&scan);
            if tops.len() > 1
                && tops.iter().any(|top| is_hidden(&scan[*top]) || scan[*top].1 < at_truth[lane] - 4.0 * VALLEY)
            {
                let data = pilot.lane(lane);
                let mut landscape = Landscape::unbounded(self, &data);
                let peaks = climb_all(&scan, &mut |points| {
                    let readings = landscape.read(&points.iter().map(|t| guess.range.point(*t).0).collect_vec());
                    points.iter().zip(readings).map(|(t, at)| (*t, at[0].sound().max(f64::NEG_INFINITY))).collect()
                });
                found.extend(peaks.into_iter().filter(|peak| is_hidden(&(peak.position, peak.height))));
            }
        }
        found.retain(|peak| {
            let heights = self.value.at(&loaded, &Row::splat(guess.range.point(peak.position).0))[0];
            let falls = Row::from_fn(|lane| at_truth[lane] - heights[lane]);
            let mean = falls.iter().sum::<f64>() / LANES as f64;
            let spread = (falls.iter().map(|fall| (fall - mean).powi(2)).sum::<f64>() / LANES as f64).sqrt();
            mean - 6.0 * spread < 2.0 * VALLEY
        });
        found
    }

    /// Whether bounds show one stretch of mass, with nothing in it much narrower than the likelihood.
    fn is_plain(&mut self, fiducial: Option<&mut Fiducial>, data: &Data<f64>) -> bool {
        let Some(guess) = self.allowed(data) else { return true };
        let mut jacobians = fiducial.map(|fiducial| &mut fiducial.jacobians);
        let mut landscape = Landscape::sketch(self, jacobians.as_deref_mut(), data);
        // What lies nearer to an end is a tail, which the guard watches.
        let (reach, far) = (guess.range.reach(), if guess.range == Interval::LINE { 1e12 * guess.scale } else { 25.0 });
        let [low, high] = [(guess.centre - far).max(reach.low + 8.0), (guess.centre + far).min(reach.high - 8.0)]
            .map(|t| guess.range.point(t).0);
        let Some(cells) = search(&mut landscape, &[Interval::new(low, high.max(low))], Goal::Bulk) else {
            return false;
        };
        let (Some(first), Some(last)) = (cells.iter().position(Cell::is_live), cells.iter().rposition(Cell::is_live))
        else {
            return true;
        };
        let cells = &cells[first..=last];
        let width = |side: Interval| guess.range.to_line(side.high) - guess.range.to_line(side.low);
        // Loose bounds also make gaps, narrow cells and poles, as where a formula is 0/0, so the values have the last word.
        let narrow = cells.iter().filter(|cell| cell.is_live() && width(cell.side) < 0.1 * guess.scale).collect_vec();
        let triples =
            narrow.iter().flat_map(|cell| [cell.side.low, cell.side.low.midpoint(cell.side.high), cell.side.high]);
        let places = cells.iter().map(|cell| cell.side.middle()).chain(triples).collect_vec();
        let is_sharp = |(at, cell): (&[Vec<Reading>], &&Cell)| {
            itertools::izip!(&at[0], &at[1], &at[2]).any(|(low, own, high)| {
                let bend = (low.sound() - 2.0 * own.sound() + high.sound()).abs();
                (bend - low.noise - 2.0 * own.noise - high.noise) * (guess.scale / width(cell.side)).powi(2) >= 50.0
            })
        };
        let is_smooth = |readings: Vec<Vec<Reading>>| {
            let (middles, triples) = readings.split_at(cells.len());
            let valley = |layer: usize| deepest_valley(&middles.iter().map(|at| at[layer].sound()).collect_vec());
            (0..middles[0].len()).all(|layer| valley(layer) < VALLEY) && !triples.chunks(3).zip(&narrow).any(is_sharp)
        };
        // A sketch leaves factors and their rounding out, which can make a valley or a pole where there is none.
        is_smooth(landscape.outline(&places))
            || is_smooth(Landscape::new(self, jacobians, data).sparing().read(&places))
    }

    fn misses_maxima(&mut self, pilot: &Data<Row>) -> bool {
        let (fast, loaded) = (self.maxima(pilot), self.value.load(pilot));
        let sure = Row::from_fn(|lane| self.global_maximum(&pilot.lane(lane)).map_or(f64::NAN, |maximum| maximum.top));
        let [fast, sure] = [fast, sure].map(|tops| self.value.at(&loaded, &inside(self.guess, &tops))[0]);
        (0..LANES).any(|lane| sure[lane] > fast[lane].max(f64::NEG_INFINITY) + 1e-4)
    }
}

/// The most that a value lies below a higher one on each side of it.
fn deepest_valley(values: &[f64]) -> f64 {
    let top = (0..values.len())
        .fold(0, |best, at| if values[at] > values[best] || values[best].is_nan() { at } else { best });
    let inward = |values: &mut dyn Iterator<Item = &f64>| {
        values
            .fold((f64::NEG_INFINITY, 0.0), |(high, depth): (f64, f64), value| {
                (high.max(*value), depth.max(high - value))
            })
            .1
    };
    inward(&mut values[..top].iter()).max(inward(&mut values[top..].iter().rev()))
}

impl Findings {
    /// Edges on the range's line for panels over the haunts, which widen on either side of each group of them.
    pub fn cover(&self) -> Vec<f64> {
        let spans = self.haunts.iter().map(|peak| (Interval::around(peak.position, 8.0 * peak.width), peak.width));
        let is_alike = |a: f64, b: f64| a.max(b) < 4.0 * a.min(b);
        let groups = spans.coalesce(|a, b| match b.0.low <= a.0.high && is_alike(a.1, b.1) {
            true => Ok((a.0.hull(b.0), a.1.min(b.1))),
            false => Err((a, b)),
        });
        let edges = groups.flat_map(|(span, width)| {
            let count = (span.width() / (2.5 * width)).ceil();
            let within = (0..=count as usize).map(move |step| span.low + span.width() * step as f64 / count);
            within.chain(
                [5.0, 20.0].into_iter().flat_map(move |widths| [span.low - widths * width, span.high + widths * width]),
            )
        });
        edges.collect()
    }
}
