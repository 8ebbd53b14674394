//! The density of the interest for a study's data sets, 64 at a time, at the nodes of the engine's grid.

mod trials;

use itertools::Itertools;
use nalgebra::DMatrix;
use rustc_hash::FxHashMap;

use super::Joint;
use super::cut::Cut;
use super::density::Density;
use super::nest::{Masses, Nest};
use super::plane::Plane;
use super::sobol::Sample;
use super::track::Track;
use crate::density::engine::{Source, Stage};
use crate::density::grid::{Grid, Guard};
use crate::density::{Accuracy, Answers, Data};
use crate::model::Point;
use crate::numeric::lanes::{exp_row, log_row};
use crate::numeric::mode::{Mode, Position};
use crate::numeric::{Axis, Interval, LANES, Row, Tails, Trouble, tolerance};
use trials::Fitting;

/// The points of a sampled integral, and the error that they leave in H.
const POINTS: u32 = 1024;
const SAMPLING_ERROR: f64 = 1e-3;

#[derive(Clone)]
pub struct Stream {
    many: Density<Row>,
    one: Density<f64>,
    accuracy: Accuracy,
    /// The true point, and any peaks that the pilot has shown elsewhere.
    starts: Vec<Point>,
    truth: f64,
    /// Otherwise each data set is answered alone.
    has_grid: bool,
    /// For each part that has a surrogate.
    plans: Vec<Option<Fitting>>,
    nest: Nest,
    sample: Option<Sample>,
    /// Where there is one, the nested rules serve only the data sets that it flags.
    plane: Option<Plane>,
    /// Takes the plane's place where no quantiles are wanted.
    cut: Option<Cut>,
    /// The pilot's masses by position, while the grid is tuned.
    remembered: FxHashMap<u64, (Masses, Vec<Track>)>,
}

/// How far the nodes on one side of θ0 have come.
struct Front {
    tracks: Vec<Track>,
    has_fallen: [bool; LANES],
    /// The highest density at the last node.
    last: Row,
}

impl Stream {
    /// `peaks` has those of the likelihood for a few of the pilot's data sets.
    pub fn new(joint: Joint, truth: &[f64], accuracy: Accuracy, batches: &[Data<Row>], peaks: &[Vec<Point>]) -> Self {
        let pilot = &batches[0];
        let (mut many, mut one) = (Density::new(joint.clone()), Density::new(joint.clone()));
        let mut starts = vec![truth.to_vec()];
        for (lane, peaks) in peaks.iter().enumerate() {
            one.load(&pilot.lane(lane));
            let (own, all) = (one.modes(&starts), one.modes(peaks));
            let others =
                all.iter().filter(|mode| mode.is_peak && own.iter().all(|known| known.distance(&mode.centre) > 3.0));
            let matters = |mode: &&Mode| own.first().is_none_or(|best| mode.mass() > best.mass() - 25.0);
            starts.extend(
                others.filter(matters).map(|mode| one.joint.chart.point_at(&mode.centre, &one.raw)).collect_vec(),
            );
        }
        many.load(pilot);
        let centre = many.joint.chart.position_of(truth, &many.raw);
        let mut pooled = |positions: &[Position]| {
            let mean = |row: Row| row.iter().filter(|log| !log.is_nan()).sum::<f64>() / LANES as f64;
            positions.iter().map(|position| mean(many.guide(std::slice::from_ref(position)))).collect()
        };
        let basis = DMatrix::identity(centre.len(), centre.len()) / 3.0;
        let mode = (!joint.chart.follows_data()).then(|| Mode::climb(centre.clone(), basis, &mut pooled)).flatten();
        let has_grid = starts.len() == 1 && mode.as_ref().is_some_and(|mode| mode.is_peak);
        if let Some(mode) = mode.filter(|mode| mode.is_peak) {
            (many.mode, one.mode) = (Mode { centre, ..mode.clone() }, mode);
        }
        let mut stream = Self {
            truth: joint.chart.interest_at(truth),
            plans: vec![None; joint.parts.len()],
            nest: joint.nest(accuracy),
            sample: joint.is_sampled().then(|| Sample::new(joint.chart.depth(), POINTS, |lane| lane as u32)),
            remembered: FxHashMap::default(),
            plane: None,
            cut: None,
            many,
            one,
            accuracy,
            starts,
            has_grid,
        };
        stream.nest.strides = joint.chart.strides(&stream.many.mode.spread.diagonal());
        stream.nest.is_thorough = false;
        if has_grid {
            stream.plane = stream.tested_plane(batches);
        }
        if has_grid && stream.plane.is_none() {
            stream.nest.is_thorough = false;
            stream.choose_surrogates(pilot);
            stream.nest.is_thorough = stream.sample.is_none() && stream.needs_thorough_rules();
        }
        stream
    }

    /// How many of the pilot's batches a grid should be tuned on.
    pub fn pilot_batches(&self) -> usize {
        if self.plane.is_some() { usize::MAX } else { 1 }
    }

    fn allowed(&self, candidate: usize) -> f64 {
        if self.many.joint.is_kinked(candidate) { self.accuracy.kinked } else { self.accuracy.smooth }
    }

    fn load(&mut self, data: &Data<Row>) {
        self.many.load(data);
        for (part, plan) in self.plans.iter_mut().enumerate() {
            self.many.surrogates[part] = plan.as_mut().map(|plan| plan.surrogate(&mut self.many, part));
        }
        // Beyond its radius a Jacobian's surrogate is merely off, and the likelihood's may hide more mass than it shows.
        self.many.doubt_outside = if self.plans[0].is_some() { 10.0 } else { 1.0 };
        self.many.level_at_centre();
        self.nest.forget_errors();
    }

    /// The error in H that does not average out: from the spacing of floating-point numbers, or from sampling.
    pub fn resolution(&self) -> f64 {
        let sampling = if self.sample.is_some() { 8.0 * SAMPLING_ERROR } else { 0.0 };
        sampling
            + if self.many.mode.is_peak {
                self.many.joint.chart.rounding(&self.many.mode.spread.diagonal())
            } else {
                0.0
            }
    }

    /// The work of one data set, in additions.
    pub fn cost(&self) -> f64 {
        if let Some(cost) = self.cut.as_ref().map(Cut::cost).or(self.plane.as_ref().map(Plane::cost)) {
            return cost;
        }
        let joint = &self.many.joint;
        let nodes = if self.sample.is_some() { f64::from(POINTS) } else { joint.inner_nodes() }
            * if self.has_grid { 60.0 } else { 400.0 };
        let own = |(part, plan): (&super::Part, &Option<Fitting>)| {
            let cost = part.cost / if part.owner.is_none() && joint.keeps_sums { 3.0 } else { 1.0 };
            match plan {
                Some(plan) => {
                    plan.nodes.len() as f64 * if plan.tables.is_empty() { cost } else { cost / 10.0 } + 15.0 * nodes
                }
                None => (cost + 15.0) * nodes,
            }
        };
        joint.parts.iter().zip(&self.plans).map(own).sum()
    }

    /// The masses at a position of the interest, whose node has these weights.
    fn masses(&mut self, t: f64, log_weights: &Row, tracks: &mut Vec<Track>, stage: Stage) -> Masses {
        if let Some((masses, known)) = self.remembered.get(&t.to_bits()) {
            tracks.clone_from(known);
            return masses.clone();
        }
        let (mut masses, Mode { centre, spread, .. }) = (Masses::new(self.many.joint.candidates), &self.many.mode);
        let score = Row::splat((t - centre[0]) / spread[(0, 0)]);
        std::mem::swap(tracks, &mut self.nest.tracks);
        match &self.sample {
            Some(sample) => sample.integrate(&mut self.many, &score, &mut masses),
            None => self.nest.integrate(&mut self.many, &score, log_weights, &mut masses),
        }
        std::mem::swap(tracks, &mut self.nest.tracks);
        if stage == Stage::Tuning {
            self.remembered.insert(t.to_bits(), (masses.clone(), tracks.clone()));
        }
        masses
    }

    /// Each candidate's densities at the nodes times their weights, and a bit for each lane in which those are doubtful.
    /// The nodes from `middle` on lie above θ0.
    fn sweep(&mut self, nodes: &[(f64, f64)], middle: usize, stage: Stage) -> (Vec<Vec<Row>>, u64) {
        let candidates = self.many.joint.candidates;
        let mut densities = vec![vec![Row::ZERO; nodes.len()]; candidates];
        let mut audits = vec![[Row::ZERO; 2]; candidates];
        // From θ0 outward on both sides in turn, so that each inner integral starts from its neighbour's, and knows how much
        // mass there is elsewhere. A lane is left once it has fallen to nothing, unless the other side may come round through infinity.
        let (depth, width) = (self.nest.tracks.len(), self.many.mode.spread[(0, 0)]);
        let mut fronts = [(); 2].map(|()| Front {
            tracks: vec![Track::STANDARD; depth],
            has_fallen: [false; LANES],
            last: Row::ZERO,
        });
        let outward = (middle..nodes.len()).interleave((0..middle).rev());
        for node in outward {
            let (side, (t, weight)) = (usize::from(node < middle), nodes[node]);
            let may_return = |lane: usize| self.many.joint.has_poles && !fronts[1 - side].has_fallen[lane];
            let is_live: [bool; LANES] = std::array::from_fn(|lane| !fronts[side].has_fallen[lane] || may_return(lane));
            let front = &mut fronts[side];
            if !is_live.contains(&true) {
                continue;
            }
            let least_total = |lane: usize| audits.iter().map(|[_, totals]| totals[lane]).fold(f64::INFINITY, f64::min);
            let heights = Row::from_fn(|lane| (least_total(lane) / 2.5f64.powi(depth as i32)).max(1.0));
            let log_weights = log_row(&Row::from_fn(|lane| if is_live[lane] { weight / width } else { 0.0 }));
            let shares = log_row(&Row(heights.map(|height| 3.0 * height)));
            let masses =
                self.masses(t, &Row::from_fn(|lane| log_weights[lane] - shares[lane]), &mut front.tracks, stage);
            let mut most = Row::ZERO;
            for (candidate, [errors, totals]) in audits.iter_mut().enumerate() {
                let logs = |lane: usize| if is_live[lane] { masses.logs[candidate][lane] } else { 0.0 };
                let own = exp_row(&Row::from_fn(|lane| logs(lane) + log_weights[lane]));
                densities[candidate][node] = own;
                totals.update(|lane, sum| sum + own[lane]);
                errors.update(|lane, sum| sum + (own[lane] * masses.errors[candidate][lane]).max(0.0));
                most.update(|lane, most| most.max(own[lane]));
            }
            let negligible = |lane: usize| front.last[lane].min(self.accuracy.smooth * 1e-3 * heights[lane]);
            front.has_fallen = std::array::from_fn(|lane| !is_live[lane] || most[lane] < negligible(lane));
            front.last = most;
        }
        let (joint, accuracy) = (&self.many.joint, self.accuracy);
        let is_rough = |lane: usize| {
            // A sample keeps no errors, so the highest density outside the surrogates' radius stands for them.
            let outside = if self.sample.is_some() {
                self.many.outside[lane].exp() * self.many.doubt_outside / 10.0
            } else {
                0.0
            };
            let mut surrogates =
                self.many.surrogates.iter().enumerate().filter_map(|(part, own)| Some((part, own.as_ref()?)));
            !surrogates.all(|(part, own)| own.error[lane] <= 2.0 * joint.allowed(part, accuracy))
                || audits.iter().enumerate().any(|(candidate, [errors, totals])| {
                    !totals[lane].is_finite() || errors[lane] + outside > 10.0 * self.allowed(candidate) * totals[lane]
                })
        };
        (densities, (0..LANES).filter(|lane| is_rough(*lane)).fold(0, |flags, lane| flags | 1 << lane))
    }

    /// Why a candidate has no answer for a data set.
    pub fn trouble(&self, data: &Data<f64>, candidate: usize) -> Trouble {
        let marginal = self.many.joint.marginal(data, &self.starts, self.accuracy, 0.5);
        marginal.map_or(Trouble::Undefined, |own| own.total(candidate).err().unwrap_or(Trouble::Unsettled))
    }
}

impl Source for Stream {
    fn guess(&self) -> Option<(Axis, Vec<f64>)> {
        let mode = &self.many.mode;
        let axis = Axis { range: Interval::LINE, centre: mode.centre[0], scale: mode.spread[(0, 0)] };
        // Outer panels cost little, since most lanes are left before them.
        let outer = [-11.0, 11.0].map(|widths| axis.centre + widths * axis.scale);
        self.has_grid.then(|| (axis, [&self.many.joint.far_marks(mode)[..], &outer].concat()))
    }

    fn guards(&self, stage: Stage) -> Vec<Guard> {
        let coarse = Accuracy { smooth: SAMPLING_ERROR / 10.0, kinked: SAMPLING_ERROR };
        let (joint, accuracy) = (&self.many.joint, if self.sample.is_some() { coarse } else { self.accuracy });
        // The pilot is small and a flagged data set is dear, so the grid is tuned with room to spare.
        let room = if stage != Stage::Tuning {
            1.0
        } else if self.plane.is_some() {
            3.0
        } else {
            30.0
        };
        let accuracy = Accuracy { smooth: accuracy.smooth / room, kinked: accuracy.kinked / room.sqrt() };
        (0..joint.candidates).map(|candidate| Guard::new(accuracy, joint.is_kinked(candidate), false)).collect()
    }

    fn prepare(&mut self, grid: &Grid, stage: Stage) -> bool {
        if stage != Stage::Tuning {
            self.remembered = FxHashMap::default();
        }
        self.plane.iter_mut().filter(|_| stage != Stage::Finer).for_each(|plane| plane.prepare(&grid.nodes()));
        stage != Stage::Finer || self.plane.is_some()
    }

    fn fill(&mut self, data: &mut Data<Row>, grid: &mut Grid, stage: Stage) -> u64 {
        let (densities, flags) = match self.plane.as_mut().filter(|_| stage != Stage::Finer) {
            Some(plane) => plane.sweep(data),
            None => {
                if stage != Stage::Tuning {
                    self.load(data);
                }
                self.sweep(&grid.nodes(), grid.middle(), stage)
            }
        };
        grid.take(&densities);
        flags
    }

    fn narrow(&mut self, pilot: &Data<Row>) -> bool {
        let plane = self.plane.as_mut().filter(|_| self.accuracy.smooth >= tolerance::SIMULATION);
        plane.map(|plane| plane.narrow(pilot)).is_some()
    }

    fn leave_grid(&mut self, pilot: &[Data<Row>]) -> Option<f64> {
        let allowed = vec![self.accuracy.smooth; self.plane.as_ref().map(|_| self.many.joint.candidates)?];
        self.cut = Some(Cut::new(&mut self.many.joint.clone(), &self.many.mode, &allowed, pilot)?);
        Some(3.0 * self.accuracy.smooth)
    }

    fn without_grid(&mut self, data: &Data<Row>, answers: &mut Answers) -> Option<u64> {
        Some(self.cut.as_mut()?.answer(data, answers))
    }

    fn retries_finer(&self) -> bool {
        false
    }

    fn retry(&self) -> f64 {
        if self.plane.is_some() { 30.0 } else { 3.0 }
    }

    fn restore(&self, positions: &mut Row) {
        positions.update(|_, t| self.many.joint.chart.interest(t).0);
    }

    fn answer(&mut self, data: Data<f64>, levels: &[f64], answers: &mut Answers, lane: usize) {
        self.one.load(&data);
        let needed = answers.needed_levels(lane, levels);
        let least = needed.iter().map(|level| level.min(1.0 - level)).fold(0.5, f64::min);
        let marginal = self.one.marginal(&self.starts, self.accuracy.for_levels(&needed), least);
        let allowed =
            self.accuracy.kinked.max(tolerance::KINKED) + if self.sample.is_some() { SAMPLING_ERROR } else { 0.0 };
        for candidate in 0..self.many.joint.candidates {
            match marginal.as_ref().map(|own| (own, own.tails(candidate, self.truth))) {
                Some((own, (tails, error))) if error <= allowed => {
                    answers.solve((candidate, lane), tails, levels, |level| own.at_level(candidate, level).value)
                }
                _ => answers.set(candidate, lane, Tails::UNKNOWN, levels.iter().map(|_| f64::NAN)),
            }
        }
    }
}
