//! Serves a stream of data sets: a grid tuned on a pilot, a finer one for those it flags, and adaptive quadrature for the rest.

use itertools::Itertools;

use super::adaptive::{Accuracy, Fiducial};
use super::grid::Grid;
use super::likelihood::{Likelihood, inside};
use super::plan::Data;
use crate::numeric::{Axis, LANES, Row, Survey, Tails};

const MAX_PANELS: usize = 56;
/// The grid's exponential is too coarse for errors below this.
const FINEST: f64 = 1e-9;
/// The pilot refines the grid until at most this share is flagged.
const FLAGGED: f64 = 0.02;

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
    /// The flagged data sets, and the batch and lane of each.
    waiting: Data<Row>,
    places: Vec<(usize, usize)>,
}

impl Likelihood {
    /// Sets the guess's scale to the usual width of the likelihood in these data sets.
    pub fn calibrate(&mut self, pilot: &Data<Row>) {
        let width = |lane: usize| {
            let loaded = self.value.load(&pilot.lane(lane));
            Survey::of_density(self.guess, &[], &mut |theta| self.value.at(&loaded, theta)[0])
                .map(|survey| survey.axis.scale)
        };
        let widths = (0..7).filter_map(width).sorted_by(f64::total_cmp).collect_vec();
        self.guess.scale = widths.get(widths.len() / 2).copied().filter(|_| self.support.is_none()).unwrap_or(1.0);
    }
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
        let mut engine = Self {
            likelihood,
            fiducial,
            accuracy,
            levels: levels.to_vec(),
            truth,
            grids: None,
            waiting: pilot[0].clone(),
            places: Vec::new(),
        };
        if engine.likelihood.support.is_none() && accuracy.smooth >= FINEST {
            engine.grids = Some(engine.tuned_grids(pilot));
        }
        engine
    }

    fn tuned_grids(&mut self, pilot: &mut [Data<Row>]) -> [Grid; 2] {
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
        let beyond = |edge: f64| edge + edge.signum() * (edge.abs() / 3.0).max(0.3);
        let mut edges = tidy([-7.2, -4.4, -2.1, 0.0, 2.1, 4.4, 7.2].map(|widths| (widths / STRETCH).asinh()).to_vec());
        let mut answers = self.answers();
        for _ in 0..16 {
            let mut grid = Grid::new(axis, edges.clone(), &self.likelihood, &self.fiducial, self.accuracy, &[]);
            let mut blamed = Vec::new();
            for data in &mut *pilot {
                let flags = grid.solve(data, &mut answers, |data| {
                    self.fiducial.needs_mle.then(|| inside(self.likelihood.guess, &self.likelihood.maxima(data)))
                });
                blamed.extend(lanes(flags).map(|lane| grid.blame(lane)).filter(|place| *place <= edges.len()));
            }
            if blamed.len() as f64 <= FLAGGED * (pilot.len() * LANES) as f64 || edges.len() > MAX_PANELS {
                break;
            }
            let counts = blamed.into_iter().counts();
            let most = counts.values().copied().max().unwrap_or(0);
            let remedy = |place: usize| match place {
                0 => beyond(edges[0]),
                _ if place == edges.len() => beyond(edges[place - 1]),
                _ => (edges[place - 1] + edges[place]) / 2.0,
            };
            let refined = tidy(
                counts
                    .into_iter()
                    .filter(|(_, count)| 2 * count >= most)
                    .map(|(place, _)| remedy(place))
                    .chain(edges.clone())
                    .collect(),
            );
            if refined == edges {
                break;
            }
            edges = refined;
        }
        let ends = [edges[0], edges[edges.len() - 1]].into_iter().flat_map(|edge| [beyond(edge), beyond(beyond(edge))]);
        let wider = tidy(ends.chain(edges.clone()).collect());
        let finer =
            tidy(wider.iter().zip(&wider[1..]).map(|(low, high)| (low + high) / 2.0).chain(wider.clone()).collect());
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
        let flags = grid.solve(data, &mut answers[batch], |data| {
            self.fiducial.needs_mle.then(|| inside(self.likelihood.guess, &self.likelihood.maxima(data)))
        });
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
            self.fiducial.needs_mle.then(|| inside(self.likelihood.guess, &self.likelihood.maxima(data)))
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

    fn adaptively(&mut self, mut data: Data<f64>, answers: &mut Answers, lane: usize) {
        let profile = self.fiducial.profile(&mut self.likelihood, &mut data, self.accuracy);
        for candidate in 0..self.fiducial.kinked.len() {
            let tails = profile.as_ref().map_or(Tails::UNKNOWN, |profile| profile.tails(candidate, self.truth));
            answers.set(
                candidate,
                lane,
                tails,
                self.levels
                    .iter()
                    .map(|level| profile.as_ref().map_or(f64::NAN, |profile| profile.level(candidate, *level))),
            );
        }
    }
}

fn lanes(flags: u64) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(flags), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|rest| *rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}
