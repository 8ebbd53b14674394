//! Where one data set's densities have their mass: the cells that may hold some, their peaks and their poles.

use itertools::Itertools;

use super::landscape::{Landscape, Reading};
use super::search::{Cell, DEPTH, Fate, Goal, fate_at, places, search};
use crate::numeric::Interval;
use crate::numeric::peaks::{Peak, climb_all};

pub struct Terrain {
    pub cells: Vec<Cell>,
    /// The stretches between ends and poles, each with its peaks in order. It has at least one, if only nominal.
    pub stretches: Vec<(Interval, Vec<Peak>)>,
}

/// Points in order, each with every layer's reading.
type Seen = Vec<(f64, Vec<Reading>)>;

impl Terrain {
    /// `hints` are looked at where bounds leave the question open, and `marks` wherever there may be mass.
    pub fn new(landscape: &mut Landscape, ranges: &[Interval], hints: &[f64], marks: &[f64]) -> Option<Self> {
        let mut cells = search(landscape, ranges, Goal::Mass)?;
        let hints =
            hints.iter().filter(|hint| fate_at(&cells, **hint) == Fate::Open).chain(marks).copied().collect_vec();
        let ranges = ranges.iter().flat_map(|range| between_poles(*range, &cells)).collect_vec();
        let mut look = |range: &Interval| {
            let points = places(&cells, *range, &hints);
            points.iter().copied().zip(landscape.outline(&points)).collect_vec()
        };
        let seen: Vec<Seen> = ranges.iter().map(&mut look).collect();
        let highest = |layer: usize| {
            let heights = ranges
                .iter()
                .zip(&seen)
                .flat_map(|(range, seen)| seen.iter().map(move |(x, at)| at[layer].sound() + range.log_stretch(*x)));
            heights.fold(f64::MIN, f64::max)
        };
        let offsets = (0..landscape.layers()).map(highest).collect_vec();
        let mut masses = vec![f64::NEG_INFINITY; landscape.layers()];
        let mut weighed = Vec::new();
        for (range, seen) in ranges.iter().zip(&seen) {
            let peaks = peaks(landscape, *range, seen, &offsets);
            let readings = landscape.outline(&peaks.iter().map(|peak| peak.position).collect_vec());
            let own = peaks.iter().zip(readings).map(|(peak, at)| (*peak, weights(&at, peak.width))).collect_vec();
            own.iter().for_each(|(_, own)| masses.iter_mut().zip(own).for_each(|(mass, own)| *mass = mass.max(*own)));
            weighed.push(own);
        }
        let matters = |weights: &[f64]| weights.iter().zip(&masses).any(|(own, mass)| *own > mass - DEPTH);
        let mut stretches = Vec::new();
        for ((range, seen), weighed) in ranges.into_iter().zip(&seen).zip(weighed) {
            let kept = weighed.iter().filter(|(_, weights)| matters(weights)).map(|(peak, _)| *peak);
            let mut peaks = kept.sorted_by(|a, b| a.position.total_cmp(&b.position)).collect_vec();
            drop_by_values(&mut cells, range, seen, &peaks, matters);
            peaks.extend(peaks.is_empty().then_some(weighed[0].0));
            stretches.push((range, peaks));
        }
        Some(Self { cells, stretches })
    }

    /// The least interval that holds all the cells within `span` that may have mass.
    pub fn live_part(&self, span: Interval) -> Option<Interval> {
        let mut live = self.within(span).iter().filter(|cell| cell.is_live()).map(|cell| cell.side);
        let first = live.next()?;
        Some(first.hull(live.next_back().unwrap_or(first)).within(span))
    }

    pub fn within(&self, span: Interval) -> &[Cell] {
        let from = self.cells.partition_point(|cell| cell.side.high <= span.low);
        &self.cells[from..self.cells.partition_point(|cell| cell.side.low < span.high).max(from)]
    }
}

fn weights(readings: &[Reading], width: f64) -> Vec<f64> {
    readings.iter().map(|at| at.sound() + width.ln()).collect()
}

fn between_poles(range: Interval, cells: &[Cell]) -> Vec<Interval> {
    let sides = cells.iter().filter(|cell| cell.fate == Fate::Pole).map(|cell| cell.side);
    let inner = Interval::joined(sides).filter(|side| range.contains(side.low) && range.contains(side.high));
    let poles = inner.map(|side| if side.abs().low == 0.0 { 0.0 } else { side.middle() });
    let ends = [range.low].into_iter().chain(poles).chain([range.high]);
    ends.tuple_windows().map(|(low, high)| Interval::new(low, high)).collect()
}

/// The peaks of the layers' upper envelope on the range's line, with widths in θ. The range's middle if there is none.
fn peaks(landscape: &mut Landscape, range: Interval, seen: &Seen, offsets: &[f64]) -> Vec<Peak> {
    let envelope = |x: f64, at: &[Reading]| {
        at.iter().zip(offsets).map(|(at, offset)| at.sound() + range.log_stretch(x) - offset).fold(f64::NAN, f64::max)
    };
    let scan = seen.iter().map(|(x, at)| (*x, envelope(*x, at))).filter(|(_, height)| !height.is_nan()).collect_vec();
    let mut peaks = climb_all(&scan, &mut |points| {
        points
            .iter()
            .zip(landscape.outline(points))
            .map(|(x, at)| (*x, envelope(*x, &at).max(f64::NEG_INFINITY)))
            .collect()
    });
    // What rises or stays level up to the last point seen belongs to the approach to an end.
    peaks.retain(|peak| {
        let (before, after) = scan.split_at(scan.partition_point(|(x, _)| *x < peak.position));
        [before, after].iter().all(|side| side.iter().any(|(_, height)| *height < peak.height - 1e-3))
    });
    if peaks.is_empty() {
        let origin = [range.low, range.high].into_iter().find(|end| end.is_finite() && range.width().is_infinite());
        let depth = origin.map_or(0.0, |end| (1e-6 * end.abs()).max(1.0).ln());
        let (position, width) = range.point(if range.low.is_finite() { depth } else { -depth });
        peaks.push(Peak { position, width, height: f64::NEG_INFINITY });
    }
    for peak in &mut peaks {
        peak.width = peak.width.min(peak.position - range.low).min(range.high - peak.position);
    }
    peaks
}

/// Drops each open cell that is near no peak, and whose nearest sound readings on both sides are negligible.
fn drop_by_values(cells: &mut [Cell], range: Interval, seen: &Seen, peaks: &[Peak], matters: impl Fn(&[f64]) -> bool) {
    let sound = seen.iter().filter(|(_, at)| at.iter().all(|at| at.is_sound())).collect_vec();
    let is_own = |cell: &&mut Cell| cell.fate == Fate::Open && cell.side.within(range) == cell.side;
    for cell in cells.iter_mut().filter(is_own) {
        let (side, width) = (cell.side, cell.side.width().min(1e60));
        let from = sound.partition_point(|(x, _)| *x <= side.low).saturating_sub(1);
        let around = &sound[from..(sound.partition_point(|(x, _)| *x < side.high) + 1).min(sound.len()).max(from)];
        let (Some((low, _)), Some((high, _))) = (around.first(), around.last()) else { continue };
        let has_peak = peaks.iter().any(|peak| (*low..=*high).contains(&peak.position));
        if !has_peak && !around.iter().any(|(_, at)| matters(&weights(at, width))) {
            cell.fate = Fate::Dropped;
        }
    }
}
