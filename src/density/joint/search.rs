//! The one search for the peaks of a likelihood in several parameters: climbs from starts that the data suggest.

use itertools::Itertools;
use nalgebra::DMatrix;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::Joint;
use super::density::Density;
use crate::density::{Lane, Observed};
use crate::model::{Frame, Generator, Interest, Point};
use crate::numeric::mode::{Mode, Position};

/// The starts are tried on at most this many observations.
const ROWS: usize = 300;
const STARTS: usize = 640;
/// The best of the starts are climbed from, and as many again from among the rest.
const CLIMBS: usize = 10;
/// A peak this far below the highest holds no mass that matters.
const NEGLIGIBLE: f64 = 40.0;

/// Where a climb of the likelihood has ended.
#[derive(Clone, Debug)]
pub struct Summit {
    /// The top, or an ordinary point that is nearly as high where the top is at the edge of the parameter space.
    pub near: Point,
    /// Otherwise the likelihood levels off there, or rises without end.
    pub is_peak: bool,
}

/// The likelihood over all the parameters.
struct Landscape {
    density: Density<f64>,
}

/// The highest is first. There are none if no point was found that allows the data.
pub fn summits(observed: Observed, frame: &Frame) -> Vec<Summit> {
    let (few, width) = (observed.thinned(ROWS), observed.equation.columns.len());
    // Anchored at 0, since any other number would swallow a value in small units.
    let origin = frame.origin();
    let mut rough = Landscape::new(Observed { raw: &few, ..observed }, frame, &origin, false);
    let starts = rough.starts(frame, &marks(&few, width));
    let found = rough.climb_from(starts);
    let Some(best) = found.first().filter(|_| few.len() < observed.raw.len()) else { return found };
    let mut whole = Landscape::new(observed, frame, &best.near, true);
    let starts = found.iter().map(|summit| whole.position_of(&summit.near)).collect();
    whole.climb_from(starts)
}

impl Summit {
    /// The top to many digits, from values alone: for a likelihood with kinks, or a support that moves.
    /// None if it keeps rising.
    pub fn sharpened(&self, observed: Observed, frame: &Frame) -> Option<Point> {
        let mut landscape = Landscape::new(observed, frame, &self.near, true);
        let (mut centre, depth) = (landscape.position_of(&self.near), self.near.len());
        let mut basis = DMatrix::identity(depth, depth) / 3.0;
        for sharpness in [1.0, 1e2, 1e4, 1e6, 1e8] {
            let base = landscape.density.likelihoods(std::slice::from_ref(&centre))[0];
            let mut heights = |positions: &[Position]| {
                let heights = landscape.density.heights(positions, Density::likelihoods);
                heights.into_iter().map(|height| (height - base) * sharpness).collect()
            };
            let mode = Mode::climb(centre, basis.clone(), &mut heights).filter(|mode| mode.height < sharpness * 3.0)?;
            (centre, basis) = (mode.centre, if mode.is_peak { mode.spread / 10.0 } else { basis / 10.0 });
        }
        Some(landscape.density.joint.chart.point_at(&centre, &landscape.density.raw))
    }
}

/// Numbers that a parameter may be near.
fn marks(raw: &[f64], width: usize) -> Vec<f64> {
    let summaries = |values: Vec<f64>| {
        let values = nalgebra::DVector::from(values.into_iter().sorted_by(f64::total_cmp).collect_vec());
        let quantiles = [0, 1, 3, 5, 7, 9, 10].map(|tenths| values[tenths * (values.len() - 1) / 10]);
        let spreads = [values.variance().sqrt(), quantiles[4] - quantiles[2], (quantiles[4] - quantiles[2]) / 10.0];
        [&quantiles[..], &spreads, &spreads, &[values.mean()]].concat()
    };
    let of_column = |column: usize| {
        let values = raw.iter().skip(column).step_by(width).copied().collect_vec();
        let (plain, logs) = (summaries(values.clone()), summaries(values.iter().map(|x| x.ln()).collect()));
        let changed = plain.iter().flat_map(|x| [1.0 / x, x * x]).collect_vec();
        [plain.clone(), plain, logs, changed].concat()
    };
    (0..width).flat_map(of_column).filter(|mark| mark.is_finite()).collect()
}

impl Landscape {
    fn new(observed: Observed, frame: &Frame, anchor: &[f64], separates: bool) -> Self {
        let mut plan = observed.plan(frame, anchor).in_numbers();
        plan.separates = separates;
        let joint = Joint::new(&mut plan, observed.equation, frame, (&Interest::of_parameter(frame, 0), anchor), &[]);
        let mut density = Density::new(joint);
        density.load(&f64::read(&mut plan.reader(), observed.raw));
        Self { density }
    }

    fn position_of(&mut self, point: &[f64]) -> Position {
        self.density.joint.chart.position_of(point, &self.density.raw)
    }

    fn starts(&mut self, frame: &Frame, marks: &[f64]) -> Vec<Position> {
        let mut generator = Generator::seed_from_u64(7);
        let openings = self.density.joint.chart.coordinates.openings.clone();
        let mut start = |_| {
            self.density.joint.chart.position(&self.density.raw, |index| {
                let mark = marks.choose(&mut generator).filter(|_| generator.random_bool(0.8));
                (
                    mark.map_or(f64::NAN, |mark| openings[index].number(*mark)),
                    generator.random_range(-3.0..3.0f64).sinh(),
                )
            })
        };
        let mut starts = (0..STARTS).map(&mut start).collect_vec();
        starts.extend(frame.points.iter().take(16).map(|point| self.position_of(point)));
        let heights = self.density.heights(&starts, Density::likelihoods);
        let possible = heights.into_iter().zip(starts).filter(|(height, _)| height.is_finite());
        let ranked = possible.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, start)| start).collect_vec();
        let rest = ranked.iter().skip(CLIMBS).step_by((ranked.len() / (2 * CLIMBS)).max(1)).take(CLIMBS);
        ranked.iter().take(CLIMBS).chain(rest).cloned().collect()
    }

    fn climb_from(&mut self, starts: Vec<Position>) -> Vec<Summit> {
        let depth = self.density.joint.chart.depth();
        let mut heights = |positions: &[Position]| self.density.heights(positions, Density::likelihoods);
        let ends = starts
            .into_iter()
            .filter_map(|start| Mode::climb(start, DMatrix::identity(depth, depth) / 3.0, &mut heights));
        // A plateau that is no higher than a peak comes after it.
        let rank = |mode: &Mode| mode.height + if mode.is_peak { 0.01 } else { 0.0 };
        let (mut peaks, mut others) = (Vec::<Mode>::new(), Vec::new());
        for mode in ends.sorted_by(|a, b| rank(b).total_cmp(&rank(a))) {
            let is_high = peaks.first().is_none_or(|best| mode.height > best.height - NEGLIGIBLE);
            if is_high && peaks.iter().all(|known| known.distance(&mode.centre) > 1.0) {
                if mode.is_peak { &mut peaks } else { &mut others }.push(mode);
            }
        }
        let kept =
            peaks.into_iter().take(24).chain(others.into_iter().take(2)).sorted_by(|a, b| rank(b).total_cmp(&rank(a)));
        let mut point = |position: &Position| self.density.joint.chart.point_at(position, &self.density.raw);
        let summit = |mode: Mode| Summit { near: point(&mode.shoulder), is_peak: mode.is_peak };
        kept.map(summit).collect()
    }
}
