//! Serves a stream of data sets: a grid tuned on a pilot, a finer one for those it flags, and adaptive quadrature for the rest.

use itertools::Itertools;

use super::adaptive::{Accuracy, Fiducial};
use super::grid::Grid;
use super::likelihood::{Likelihood, inside};
use super::marginal::Marginals;
use super::plan::Data;
use crate::numeric::{Axis, Interval, LANES, Row, Tails, Trouble, tolerance};

const MAX_PANELS: f64 = 64.0;
/// With more panels than this over far peaks, a grid is no faster than adaptive quadrature.
const MAX_COVER: usize = 3000;
/// The grid's exponential is too coarse for errors below this.
const FINEST: f64 = 1e-9;
/// A flagged data set costs this many others on the finer grid. Where many are flagged, more of them go on to adaptive quadrature.
const RETRY: f64 = 3.0;
const CROWDING: f64 = 20.0;

/// For 64 data sets. A data set with no answer has NaN.
#[derive(Clone)]
pub struct Answers {
    /// For each candidate, H(θ0) and 1 − H(θ0).
    pub below: Vec<Row>,
    pub above: Vec<Row>,
    /// By candidate, then by level.
    pub quantiles: Vec<Row>,
    /// A bit for each lane whose likelihood is highest at an end of the range. Only methods look.
    pub at_boundary: u64,
}

impl Answers {
    pub fn new(candidates: usize, levels: usize) -> Self {
        let unknown = |count: usize| vec![Row::splat(f64::NAN); count];
        Self {
            below: unknown(candidates),
            above: unknown(candidates),
            quantiles: unknown(candidates * levels),
            at_boundary: 0,
        }
    }

    pub fn tails(&self, candidate: usize, lane: usize) -> Tails {
        Tails { below: self.below[candidate][lane], above: self.above[candidate][lane] }
    }

    pub fn set(&mut self, candidate: usize, lane: usize, tails: Tails, quantiles: impl Iterator<Item = f64>) {
        (self.below[candidate][lane], self.above[candidate][lane]) = (tails.below, tails.above);
        let levels = self.quantiles.len() / self.below.len();
        self.quantiles[candidate * levels..].iter_mut().zip(quantiles).for_each(|(row, quantile)| row[lane] = quantile);
    }
}

#[derive(Clone)]
pub struct Engine {
    likelihood: Likelihood,
    fiducial: Fiducial,
    accuracy: Accuracy,
    levels: Vec<f64>,
    truth: f64,
    /// The usual grid and the finer one. None where no grid will do.
    grids: Option<[Grid; 2]>,
    /// Whether a scan has missed mass in the pilot, so that each data set is searched with bounds.
    needs_bounds: bool,
    /// For each candidate, whether the pilot has shown it to be improper where a scan fails.
    is_improper: Vec<bool>,
    /// The flagged data sets, and the batch and lane of each.
    waiting: Data<Row>,
    places: Vec<(usize, usize)>,
}

impl Engine {
    /// The likelihood is calibrated, and its guess is centred on θ0.
    pub fn new(
        likelihood: Likelihood,
        fiducial: Fiducial,
        truth: f64,
        accuracy: Accuracy,
        levels: &[f64],
        pilot: &mut [Data<Row>],
    ) -> Self {
        // A quantile far in a tail needs H to a small share of that tail.
        let finest = levels.iter().map(|level| level.min(1.0 - level) / 100.0).fold(1.0, f64::min);
        let accuracy = Accuracy { smooth: accuracy.smooth.min(finest), kinked: accuracy.kinked.min(finest) };
        let mut engine = Self {
            needs_bounds: false,
            is_improper: vec![false; fiducial.kinked.len()],
            likelihood,
            fiducial,
            accuracy,
            levels: levels.to_vec(),
            truth,
            grids: None,
            waiting: pilot[0].clone(),
            places: Vec::new(),
        };
        let cover = engine.likelihood.findings.cover();
        if engine.likelihood.support.is_none() && accuracy.smooth >= FINEST && cover.len() <= MAX_COVER {
            engine.grids = Some(engine.tuned_grids(&cover, pilot));
        }
        engine.find_improper(&mut pilot[0]);
        if engine.likelihood.findings.is_intricate {
            engine.choose_path(&mut pilot[0]);
        }
        engine
    }

    /// Where the grid flags many data sets, a candidate may be improper, and bounds would be tried in vain on each.
    fn find_improper(&mut self, pilot: &mut Data<Row>) {
        let mut answers = self.answers();
        let flags = self.grids.as_mut().map_or(u64::MAX, |[grid, _]| {
            grid.solve(pilot, &mut answers, |data| maxima_if_needed(&mut self.likelihood, &self.fiducial, data))
        });
        for lane in lanes(flags).take(if flags.count_ones() > 4 { 16 } else { 0 }) {
            let mut data = pilot.lane(lane);
            self.fiducial.complete(&mut self.likelihood, &mut data);
            let Some(profile) = self.fiducial.profile(&mut self.likelihood, &data, self.accuracy) else { continue };
            let failed = profile
                .mesh
                .totals
                .iter()
                .positions(Result::is_err)
                .filter(|own| !self.is_improper[*own])
                .collect_vec();
            if let Some(marginals) = (!failed.is_empty()).then(|| self.marginals(&mut data)).flatten() {
                failed
                    .into_iter()
                    .for_each(|own| self.is_improper[own] = marginals.totals[own] == Err(Trouble::Diverges));
            }
        }
    }

    /// Keeps the fastest path whose answers are those that bounds give, on data sets that were not searched for peaks.
    fn choose_path(&mut self, pilot: &mut Data<Row>) {
        // Data sets that were not searched for peaks, in proportion to those that were.
        let tested = LANES - 5 * self.likelihood.searched() / 3..LANES;
        let [sure, scanned] = [true, false].map(|needs_bounds| {
            let mut answers = self.answers();
            self.needs_bounds = needs_bounds;
            tested.clone().for_each(|lane| self.adaptively(pilot.lane(lane), &mut answers, lane));
            answers
        });
        let Accuracy { smooth, kinked } = self.accuracy;
        let allowed =
            |is_kinked: &bool| if *is_kinked || self.likelihood.has_kinks { 3.0 * kinked } else { 10.0 * smooth };
        let allowed =
            self.fiducial.kinked.iter().map(|is_kinked| allowed(is_kinked).max(tolerance::STALLED)).collect_vec();
        let errs = |fast: &Answers| {
            let mut places = itertools::iproduct!(0..allowed.len(), tested.clone());
            places.any(|(own, lane)| (fast.below[own][lane] - sure.below[own][lane]).abs() > allowed[own])
        };
        self.needs_bounds = errs(&scanned);
        let mut fast = [scanned];
        self.push(pilot, LANES, 0, &mut fast);
        self.finish(&mut fast);
        if errs(&fast[0]) {
            self.grids = None;
        }
    }

    /// The `cover` holds further edges, on the range's line.
    fn tuned_grids(&mut self, cover: &[f64], pilot: &mut [Data<Row>]) -> [Grid; 2] {
        const STRETCH: f64 = 6.0;
        let axis = Axis { scale: STRETCH * self.likelihood.guess.scale, ..self.likelihood.guess };
        let limits = axis.limits();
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
                &self.likelihood,
                &self.fiducial,
                self.accuracy,
                &self.levels[..self.levels.len().min(1)],
            );
            let mut blamed = Vec::new();
            for data in &mut *pilot {
                let flags =
                    grid.solve(data, &mut answers, |data| maxima_if_needed(&mut self.likelihood, &self.fiducial, data));
                blamed.extend(lanes(flags).map(|lane| grid.blame(lane)).filter(|place| *place <= edges.len()));
            }
            let flagged = blamed.len() as f64 / (pilot.len() * LANES) as f64;
            let cost = (edges.len() - 1) as f64 * (1.0 + flagged * (RETRY + CROWDING * flagged));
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
                .chain(ends)
                .chain(edges.clone())
                .collect(),
        );
        [edges, finer]
            .map(|edges| Grid::new(axis, edges, &self.likelihood, &self.fiducial, self.accuracy, &self.levels))
    }

    fn answers(&self) -> Answers {
        Answers::new(self.fiducial.kinked.len(), self.levels.len())
    }

    /// Answers the first `count` lanes in `answers[batch]`. Some are filled in only by `finish`.
    pub fn push(&mut self, data: &mut Data<Row>, count: usize, batch: usize, answers: &mut [Answers]) {
        let Some([grid, _]) = &mut self.grids else {
            return (0..count).for_each(|lane| self.adaptively(data.lane(lane), &mut answers[batch], lane));
        };
        let flags =
            grid.solve(data, &mut answers[batch], |data| maxima_if_needed(&mut self.likelihood, &self.fiducial, data));
        for lane in lanes(flags).take_while(|lane| *lane < count) {
            if self.places.is_empty() {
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
        let (places, mut retried) = (std::mem::take(&mut self.places), self.answers());
        let Some([_, finer]) = self.grids.as_mut().filter(|_| !places.is_empty()) else { return };
        let flags = finer.solve(&mut self.waiting, &mut retried, |data| {
            maxima_if_needed(&mut self.likelihood, &self.fiducial, data)
        });
        for (own, (batch, lane)) in places.into_iter().enumerate() {
            if flags >> own & 1 == 1 {
                self.adaptively(self.waiting.lane(own), &mut answers[batch], lane);
                continue;
            }
            for candidate in 0..retried.below.len() {
                let quantiles =
                    retried.quantiles[candidate * self.levels.len()..][..self.levels.len()].iter().map(|row| row[own]);
                answers[batch].set(candidate, lane, retried.tails(candidate, own), quantiles);
            }
        }
    }

    fn marginals(&mut self, data: &mut Data<f64>) -> Option<Marginals> {
        let least = self.levels.iter().map(|level| level.min(1.0 - level)).fold(0.5, f64::min);
        self.fiducial.marginals(&mut self.likelihood, data, self.accuracy.smooth, least)
    }

    /// From a scan, and with bounds for the candidates that it fails.
    fn adaptively(&mut self, mut data: Data<f64>, answers: &mut Answers, lane: usize) {
        self.fiducial.complete(&mut self.likelihood, &mut data);
        let profile =
            (!self.needs_bounds).then(|| self.fiducial.profile(&mut self.likelihood, &data, self.accuracy)).flatten();
        let served = |candidate: usize| {
            profile.as_ref().filter(|profile| profile.mesh.totals[candidate].is_ok_and(|total| total > 0.0))
        };
        let is_open = |candidate: usize| served(candidate).is_none() && !self.is_improper[candidate];
        // Data that rounding has put outside the support have no likelihood anywhere.
        let is_possible = (self.needs_bounds || profile.is_some()) && (0..self.is_improper.len()).any(is_open);
        let marginals = is_possible.then(|| self.marginals(&mut data)).flatten();
        for candidate in 0..self.is_improper.len() {
            let levels = self.levels.iter().copied();
            match (served(candidate), &marginals) {
                (Some(profile), _) => {
                    let quantiles = levels.map(|level| profile.level(candidate, level));
                    answers.set(candidate, lane, profile.tails(candidate, self.truth), quantiles)
                }
                (_, Some(marginals))
                    if let (tails, error) = marginals.tails(candidate, self.truth)
                        && error <= self.accuracy.kinked.max(tolerance::STALLED) =>
                {
                    answers.set(candidate, lane, tails, levels.map(|level| marginals.at_level(candidate, level).value))
                }
                _ => answers.set(candidate, lane, Tails::UNKNOWN, levels.map(|_| f64::NAN)),
            }
        }
    }
}

fn lanes(flags: u64) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(flags), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|rest| *rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

fn maxima_if_needed(likelihood: &mut Likelihood, fiducial: &Fiducial, data: &Data<Row>) -> Option<Row> {
    fiducial.needs_mle.then(|| inside(likelihood.guess, &likelihood.maxima(data)))
}
