//! Branch and bound over θ: splits the range into cells, and drops a cell only when its bounds show it to be negligible.

use std::cmp::Ordering;

use itertools::Itertools;
use rayon::prelude::*;

use super::landscape::{Landscape, Span};
use crate::numeric::Interval;
use crate::numeric::peaks::tops;

/// A share of e^−this is negligible, even beside the most extreme level.
pub const DEPTH: f64 = 60.0;
/// Where bounds settle nothing in a run of this many cells, values decide which to split further.
const RUN: usize = 64;
/// Those within this many cells of a local maximum.
const NEAR: usize = 6;
/// Past this many cells, values decide in short runs too.
const PATIENCE: usize = 4000;
const MAX_CELLS: usize = 60_000;
/// No cell nearer to 0 or farther from it is split.
const SIZES: Interval = Interval::new(1e-290, 1e60);

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Mass,
    /// Only the mass that a study could notice.
    Bulk,
    Maximum,
}

impl Goal {
    /// How far below the best a cell is negligible, in logarithms.
    fn depth(self) -> f64 {
        match self {
            Self::Mass => DEPTH,
            Self::Bulk => 18.0,
            Self::Maximum => 2.0,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Fate {
    Dropped,
    /// Shown to bend too little to hide a peak.
    Resolved,
    /// Left to be judged by values.
    Open,
    /// Unbounded, and too short to split.
    Pole,
}

pub struct Cell {
    pub side: Interval,
    pub fate: Fate,
    spans: Vec<Span>,
}

impl Cell {
    pub fn is_live(&self) -> bool {
        self.fate != Fate::Dropped
    }
}

/// The cells that make up the `ranges`, in order. None if too many stay in question.
pub fn search(landscape: &mut Landscape, ranges: &[Interval], goal: Goal) -> Option<Vec<Cell>> {
    let mut floors = Floors { goal, reached: vec![f64::NEG_INFINITY; landscape.layers()] };
    let (mut sides, mut cells) = (ranges.to_vec(), Vec::new());
    while !sides.is_empty() {
        if cells.len() + sides.len() > MAX_CELLS {
            return None;
        }
        let bounded = |side: Interval| Cell { side, fate: Fate::Open, spans: landscape.spans(side) };
        let round: Vec<Cell> = sides.par_drain(..).with_min_len(8).map(bounded).collect();
        round.iter().for_each(|cell| floors.raise(cell));
        let mut runs: Vec<Vec<Cell>> = Vec::new();
        for mut cell in round {
            match (floors.judge(&cell), runs.last_mut()) {
                (Some(fate), _) => {
                    cell.fate = fate;
                    cells.push(cell);
                }
                (None, Some(run)) if run[run.len() - 1].side.high == cell.side.low => run.push(cell),
                (None, _) => runs.push(vec![cell]),
            }
        }
        for run in runs {
            let longest = if cells.len() < PATIENCE { RUN } else { NEAR };
            let promising = if run.len() > longest { promising(landscape, &run) } else { vec![true; run.len()] };
            for (cell, is_promising) in run.into_iter().zip(promising) {
                match halves(cell.side, landscape.range).filter(|_| is_promising) {
                    Some(halves) => sides.extend(halves),
                    None => cells.push(cell),
                }
            }
        }
    }
    cells.iter_mut().filter(|cell| floors.live(cell).next().is_none()).for_each(|cell| cell.fate = Fate::Dropped);
    cells.sort_by(|a, b| a.side.low.total_cmp(&b.side.low));
    Some(cells)
}

/// Near an end of the range the distance to it is halved on a logarithmic scale, as that to 0 is elsewhere.
fn halves(side: Interval, range: Interval) -> Option<[Interval; 2]> {
    let toward = |(end, inward): (f64, f64)| {
        let gaps = (side - Interval::at(end)).abs();
        let middle = end + inward * (gaps.low.max(f64::EPSILON * end.abs()) * gaps.high).sqrt();
        (gaps.high < end.abs() / 8.0 && gaps.high > 4.0 * gaps.low && side.contains(middle)).then_some(middle)
    };
    let middle = [(range.low, 1.0), (range.high, -1.0)].into_iter().filter(|(end, _)| end.is_finite()).find_map(toward);
    middle.map_or_else(
        || side.split(),
        |middle| Some([Interval::new(side.low, middle), Interval::new(middle, side.high)]),
    )
}

/// For each layer, the logarithm of a mass or a height that it is known to reach.
struct Floors {
    goal: Goal,
    reached: Vec<f64>,
}

impl Floors {
    fn weight(&self, width: f64) -> f64 {
        if self.goal == Goal::Maximum { 0.0 } else { width.ln() }
    }

    fn raise(&mut self, Cell { side, spans, .. }: &Cell) {
        let (whole, point) =
            (self.weight(side.width().min(SIZES.high)), self.weight(f64::EPSILON * side.middle().abs()));
        for (reached, span) in self.reached.iter_mut().zip(spans) {
            // At an end, which is all that a cell too short to split has, the density may be infinite.
            let inner = if side.split().is_some() { span.middle + point } else { f64::NEG_INFINITY };
            *reached = reached.max(span.values.low + whole).max(inner);
        }
    }

    /// The cell's spans in the layers for which it may matter.
    fn live<'a>(&'a self, cell: &'a Cell) -> impl Iterator<Item = &'a Span> {
        let (weight, depth) = (self.weight(cell.side.width()), self.goal.depth());
        let matters = move |(span, reached): &(&Span, &f64)| {
            span.values.high != f64::NEG_INFINITY
                && (span.values.high + weight).partial_cmp(&(**reached - depth)) != Some(Ordering::Less)
        };
        cell.spans.iter().zip(&self.reached).filter(matters).map(|(span, _)| span)
    }

    /// None if the cell is to be split.
    fn judge(&self, cell: &Cell) -> Option<Fate> {
        let (live, size) = (self.live(cell).collect_vec(), cell.side.abs());
        let allowed = if self.goal == Goal::Maximum { 0.05 } else { 3.0 };
        if live.is_empty() {
            Some(Fate::Dropped)
        } else if live.iter().all(|span| span.bend <= allowed) {
            Some(Fate::Resolved)
        } else if cell.side.split().is_none() || size.high < SIZES.low {
            Some(if live.iter().any(|span| span.values.high == f64::INFINITY) { Fate::Pole } else { Fate::Open })
        } else {
            (size.low > SIZES.high || live.iter().all(|span| span.is_blurred)).then_some(Fate::Open)
        }
    }
}

/// Which cells of a run to split.
fn promising(landscape: &mut Landscape, run: &[Cell]) -> Vec<bool> {
    let mut wanted = vec![false; run.len()];
    // Uneven places, so that a wave cannot pass for a slope.
    let place = |(index, cell): (usize, &Cell)| {
        let (middle, share) = (cell.side.middle(), ((index * index) as f64 * std::f64::consts::SQRT_2).fract());
        middle + (2.0 * share - 1.0) * (middle - cell.side.low).min(cell.side.high - middle).min(middle.abs())
    };
    let readings = landscape.outline(&run.iter().enumerate().map(place).collect_vec());
    let is_unbounded = |at: usize| run[at].spans.iter().any(|span| span.values.high == f64::INFINITY);
    let is_clear = |at: usize| !is_unbounded(at) && readings[at].iter().all(|at| at.is_within(1e-4));
    let is_pole = |at: &usize| is_unbounded(*at) && is_clear(at - 2) && is_clear(at + 2);
    let mut centres = (2..run.len() - 2).filter(is_pole).collect_vec();
    for layer in 0..readings[0].len() {
        let sound = readings.iter().enumerate().filter(|(_, at)| at[layer].is_within(1e-4));
        let scan = sound.map(|(index, at)| (index as f64, at[layer].value)).collect_vec();
        centres.extend(
            tops(&scan).into_iter().filter(|top| (1..scan.len() - 1).contains(top)).map(|top| scan[top].0 as usize),
        );
    }
    centres.into_iter().for_each(|at| wanted[at.saturating_sub(NEAR)..(at + NEAR + 1).min(run.len())].fill(true));
    wanted
}

/// The points at which to look at the cells within `range`: their edges, and the `hints` that bounds have not ruled out.
pub fn places(cells: &[Cell], range: Interval, hints: &[f64]) -> Vec<f64> {
    let live = cells.iter().filter(|cell| cell.is_live());
    let edges = live.flat_map(|cell| [cell.side.low, cell.side.high]);
    let reach = range.reach();
    let [low, high] = [reach.low, reach.high].map(|t| range.point(t).0);
    let hints = hints.iter().copied().filter(|hint| fate_at(cells, *hint) != Fate::Dropped);
    let within = edges.chain(hints).filter(|x| (range.low..=range.high).contains(x));
    within.map(|x| x.max(low).min(high)).sorted_by(f64::total_cmp).dedup().collect()
}

pub fn fate_at(cells: &[Cell], theta: f64) -> Fate {
    let cell = cells.get(cells.partition_point(|cell| cell.side.high < theta));
    cell.filter(|cell| cell.side.low <= theta).map_or(Fate::Dropped, |cell| cell.fate)
}
