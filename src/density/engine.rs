//! Serves a stream of data sets: a grid tuned on a pilot, a finer one for those it flags, and adaptive quadrature for the rest.

use itertools::Itertools;

use super::answers::Answers;
use super::data::Data;
use super::grid::{Grid, Guard};
use crate::numeric::{Axis, Interval, LANES, Row, tolerance};

/// The quick exponential is too coarse for errors below this.
pub const FINEST: f64 = 1e-9;
/// What single precision may do to H, and to a density at one node.
const ROUNDING: f64 = tolerance::SIMULATION / 2.0;
pub const ROUNDING_AT_NODE: f64 = 8.0 * ROUNDING;
const MAX_PANELS: f64 = 64.0;
/// Where many data sets are flagged, more of them go on to adaptive quadrature.
const CROWDING: f64 = 20.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Grids are tried on the pilot.
    Tuning,
    Usual,
    Finer,
}

impl Stage {
    pub fn grid(self) -> usize {
        usize::from(self == Self::Finer)
    }
}

/// The candidates' densities of the interest, with any nuisance parameters integrated out.
pub trait Source: Clone {
    /// An axis that is centred on θ0 and scaled to a standard error, and further edges on its line. None if no grid will do.
    fn guess(&self) -> Option<(Axis, Vec<f64>)>;
    /// The part of that line that a grid may cover.
    fn span(&self) -> Interval {
        Interval::LINE
    }
    /// One for each candidate.
    fn guards(&self, stage: Stage) -> Vec<Guard>;
    /// Readies itself for a grid's nodes. False if it has no use for this stage.
    fn prepare(&mut self, grid: &Grid, stage: Stage) -> bool;
    /// Fills and closes the grid's panels. Returns a bit for each lane whose densities it doubts.
    fn fill(&mut self, data: &mut Data<Row>, grid: &mut Grid, stage: Stage) -> u64;
    /// Whether a second try is made on finer panels, or only in another way.
    fn retries_finer(&self) -> bool {
        true
    }
    /// How many data sets on the usual grid one on the finer grid costs.
    fn retry(&self) -> f64 {
        3.0
    }
    /// Fewer flagged data sets than this are sooner answered alone than on the finer grid.
    fn fewest_retried(&self) -> usize {
        0
    }
    /// Goes over to single precision on its grids, for data sets like the pilot's. False if it cannot.
    fn narrow(&mut self, pilot: &Data<Row>) -> bool;
    /// Goes over to a way to H(θ0) that needs no grid, if there is one for data sets like the pilot's. Returns the error that it allows.
    fn leave_grid(&mut self, _: &[Data<Row>]) -> Option<f64> {
        None
    }
    /// Fills in H(θ0) in that way, and returns a bit for each lane that it doubts.
    fn without_grid(&mut self, _: &Data<Row>, _: &mut Answers) -> Option<u64> {
        None
    }
    /// Takes places on the axis to values of the interest.
    fn restore(&self, _: &mut Row) {}
    /// For one data set, by adaptive quadrature.
    fn answer(&mut self, data: Data<f64>, levels: &[f64], answers: &mut Answers, lane: usize);
}

#[derive(Clone)]
pub struct Engine<S> {
    pub source: S,
    pub(super) levels: Vec<f64>,
    /// The usual grid and the finer one, as far as they are of use.
    pub(super) grids: Vec<Grid>,
    /// The flagged data sets, and the batch and lane of each.
    waiting: Data<Row>,
    places: Vec<(usize, usize)>,
}

impl<S: Source> Engine<S> {
    pub fn new(source: S, levels: &[f64], pilot: &mut [Data<Row>]) -> Self {
        let mut engine =
            Self { source, levels: levels.to_vec(), grids: Vec::new(), waiting: Data::empty(), places: Vec::new() };
        if let Some((guess, cover)) = engine.source.guess() {
            engine.tune(guess, &cover, pilot);
            let gridless =
                engine.quicker(pilot, |source, pilot| levels.is_empty().then(|| source.leave_grid(pilot))?);
            let single = || engine.quicker(pilot, |source, pilot| source.narrow(&pilot[0]).then_some(ROUNDING));
            return gridless.or_else(single).unwrap_or(engine);
        }
        engine
    }

    /// With a `change` to its source, if that gives the pilot the same H, to within what it returns, and flags next to no more of it.
    fn quicker(
        &mut self,
        pilot: &mut [Data<Row>],
        change: impl Fn(&mut S, &[Data<Row>]) -> Option<f64>,
    ) -> Option<Self> {
        let mut quick = self.clone();
        let allowed = change(&mut quick.source, pilot)?;
        let (mut usual, mut own, mut lost) = (self.answers(), self.answers(), 0);
        // A second try in another way is not changed.
        let stages = [Stage::Usual, Stage::Finer].into_iter().take(1 + usize::from(self.source.retries_finer()));
        for (stage, batch) in itertools::iproduct!(stages, 0..pilot.len()) {
            let data = &mut pilot[batch];
            let (flags, doubts) = (self.solve(stage, data, &mut usual), quick.solve(stage, data, &mut own));
            let agrees =
                |lane: usize| usual.below.iter().zip(&own.below).all(|(a, b)| (a[lane] - b[lane]).abs() < allowed);
            lanes(!(flags | doubts)).all(agrees).then_some(())?;
            lost += (doubts & !flags).count_ones() as usize;
        }
        (lost <= pilot.len()).then_some(quick)
    }

    /// Returns a bit for each lane that is flagged.
    pub(super) fn solve(&mut self, stage: Stage, data: &mut Data<Row>, answers: &mut Answers) -> u64 {
        if let Some(flags) = (stage == Stage::Usual).then(|| self.source.without_grid(data, answers)).flatten() {
            return flags | answers.far_lanes(&self.levels);
        }
        let grid = &mut self.grids[stage.grid()];
        let flags = self.source.fill(data, grid, stage) | grid.conclude(answers) | answers.far_lanes(&self.levels);
        let solved = grid.candidates() * self.levels.len();
        answers.quantiles[..solved].iter_mut().for_each(|row| self.source.restore(row));
        flags
    }

    /// The `cover` holds further edges, on the range's line.
    fn tune(&mut self, guess: Axis, cover: &[f64], pilot: &mut [Data<Row>]) {
        const STRETCH: f64 = 6.0;
        let axis = Axis { scale: STRETCH * guess.scale, ..guess };
        let limits = self.source.span().monotone(|t| ((t - axis.centre) / axis.scale).asinh()).within(axis.limits());
        let tidy = |edges: Vec<f64>| {
            edges
                .into_iter()
                .map(|edge| edge.clamp(limits.low, limits.high))
                .sorted_by(f64::total_cmp)
                .dedup()
                .collect_vec()
        };
        // Where the range has an end, its line is already logarithmic, and the steps stay short.
        let beyond = |edge: f64| match axis.range == Interval::LINE {
            true => edge + edge.signum() * (edge.abs() / 3.0).max(0.3),
            false => (edge.sinh() + edge.signum() * (edge.sinh().abs() / 3.0).max(0.4)).asinh(),
        };
        let usual = [-7.2, -4.4, -2.1, 0.0, 2.1, 4.4, 7.2].map(|widths| (widths / STRETCH).asinh());
        let mut edges = tidy(cover.iter().map(|t| ((t - axis.centre) / axis.scale).asinh()).chain(usual).collect());
        let (mut answers, mut best) = (self.answers(), (f64::INFINITY, edges.clone()));
        // Refines where the pilot is flagged most, until no finer grid can be cheaper than the best so far.
        while (edges.len() as f64) < best.0.min(MAX_PANELS + 2.0 * cover.len() as f64) {
            let mut grid = Grid::new(
                axis,
                edges.clone(),
                self.source.guards(Stage::Tuning),
                &self.levels[..self.levels.len().min(1)],
            );
            self.source.prepare(&grid, Stage::Tuning);
            let mut blamed = Vec::new();
            for data in &mut *pilot {
                self.source.fill(data, &mut grid, Stage::Tuning);
                let flags = grid.conclude(&mut answers);
                blamed.extend(lanes(flags).map(|lane| grid.blame(lane)).filter(|place| *place <= edges.len()));
            }
            let flagged = blamed.len() as f64 / (pilot.len() * LANES) as f64;
            let cost = (edges.len() - 1) as f64 * (1.0 + flagged * (self.source.retry() + CROWDING * flagged));
            if cost < best.0 {
                best = (cost, edges.clone());
            }
            let remedy = |place: usize| match place {
                0 => beyond(edges[0]),
                _ if place == edges.len() => beyond(edges[place - 1]),
                _ => (edges[place - 1] + edges[place]) / 2.0,
            };
            let worst = blamed
                .into_iter()
                .counts()
                .into_iter()
                .sorted_by_key(|(place, count)| (usize::MAX - count, *place))
                .take(edges.len().div_ceil(12));
            let refined = tidy(worst.map(|(place, _)| remedy(place)).chain(edges.clone()).collect());
            if refined == edges {
                break;
            }
            edges = refined;
        }
        let edges = best.1;
        let ends = [edges[0], edges[edges.len() - 1]].into_iter().flat_map(|edge| [beyond(edge), beyond(beyond(edge))]);
        let finer = tidy(
            edges
                .iter()
                .zip(&edges[1..])
                .map(|(low, high)| (low + high) / 2.0)
                .filter(|_| self.source.retries_finer())
                .chain(ends)
                .chain(edges.clone())
                .collect(),
        );
        for (edges, stage) in [(edges, Stage::Usual), (finer, Stage::Finer)] {
            let grid = Grid::new(axis, edges, self.source.guards(stage), &self.levels);
            self.grids.extend(self.source.prepare(&grid, stage).then_some(grid));
        }
    }

    pub fn answers(&self) -> Answers {
        Answers::new(self.source.guards(Stage::Usual).len(), self.levels.len())
    }

    /// Answers the first `count` lanes in `answers[batch]`. Some are filled in only by `finish`.
    pub fn push(&mut self, data: &mut Data<Row>, count: usize, batch: usize, answers: &mut [Answers]) {
        let flags = if self.grids.is_empty() { u64::MAX } else { self.solve(Stage::Usual, data, &mut answers[batch]) };
        for lane in lanes(flags).take_while(|lane| *lane < count) {
            if self.grids.len() < 2 {
                self.source.answer(data.lane(lane), &self.levels, &mut answers[batch], lane);
                continue;
            } else if self.places.is_empty() {
                // Idle lanes get data of this stream, so that nothing depends on what ran before.
                self.waiting.clone_from(data);
            }
            self.waiting.copy_lane(self.places.len(), data, lane);
            self.places.push((batch, lane));
            if self.places.len() == LANES {
                self.finish(answers);
            }
        }
    }

    pub fn finish(&mut self, answers: &mut [Answers]) {
        if self.places.is_empty() {
            return;
        }
        let (places, mut retried) = (std::mem::take(&mut self.places), self.answers());
        places.iter().enumerate().for_each(|(own, (batch, lane))| retried.copy_maps(own, &answers[*batch], *lane));
        let mut waiting = std::mem::replace(&mut self.waiting, Data::empty());
        let is_few = places.len() < self.source.fewest_retried();
        let flags = if is_few { u64::MAX } else { self.solve(Stage::Finer, &mut waiting, &mut retried) };
        self.waiting = waiting;
        for (own, (batch, lane)) in places.into_iter().enumerate() {
            if flags >> own & 1 == 1 {
                self.source.answer(self.waiting.lane(own), &self.levels, &mut answers[batch], lane);
                continue;
            }
            for candidate in 0..retried.below.len() {
                let quantiles =
                    retried.quantiles[candidate * self.levels.len()..][..self.levels.len()].iter().map(|row| row[own]);
                answers[batch].set(candidate, lane, retried.tails(candidate, own), quantiles);
            }
        }
    }
}

pub(super) fn lanes(flags: u64) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(flags), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|rest| *rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}
