//! The density of the interest for a study's data sets, 64 at a time, at the nodes of the engine's grid.

use std::sync::Arc;

use itertools::Itertools;
use nalgebra::DMatrix;
use rustc_hash::FxHashMap;

use super::cut::Cut;
use super::density::Density;
use super::nest::{Masses, Nest};
use super::plane::Plane;
use super::sobol::Sample;
use super::track::Track;
use super::{Joint, WORTH_REPLACING};
use crate::density::engine::{FINEST, Source, Stage};
use crate::density::grid::{Grid, Guard};
use crate::density::{Accuracy, Answers, Data};
use crate::kernel::Machine;
use crate::model::Point;
use crate::numeric::lanes::{exp_row, log_row};
use crate::numeric::mode::{Mode, Position};
use crate::numeric::surrogate::{Lattice, Surrogate, still_falls};
use crate::numeric::{Axis, Interval, LANES, Row, Tails, Trouble, tolerance};

/// The points of a sampled integral, and the error that they leave in H.
const POINTS: u32 = 1024;
const SAMPLING_ERROR: f64 = 1e-3;
/// Surrogates pay while they leave no more than this many of 64 data sets to be answered alone.
const MOST_FLAGGED: u32 = 4;
/// Tails are heavy if they have mass this many widths from θ0.
const HEAVY: f64 = 10.0;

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

/// A lattice, its nodes' positions, and the part's tables at each if it has those.
#[derive(Clone)]
struct Fitting {
    lattice: Arc<Lattice>,
    nodes: Arc<[Position]>,
    tables: Vec<Machine>,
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

    /// A rough rule over the interest, with as many nodes below θ0 as above it.
    fn rough_nodes(&self) -> Vec<(f64, f64)> {
        let (centre, width) = (self.many.mode.centre[0], self.many.mode.spread[(0, 0)]);
        let node = |step: i32| (f64::from(step) + 0.5) / 5.0;
        (-16..16).map(node).map(|v| (centre + 4.0 * width * v.sinh(), 0.8 * width * v.cosh())).collect()
    }

    /// Whether the pilot has heavy tails, in which thorough rules find mass that the others miss.
    fn needs_thorough_rules(&mut self) -> bool {
        let (nodes, Mode { centre, spread, .. }) = (self.rough_nodes(), self.many.mode.clone());
        let allowed = (0..self.many.joint.candidates).map(|candidate| self.allowed(candidate)).collect_vec();
        let quick = self.sweep(&nodes, nodes.len() / 2, Stage::Usual).0;
        let matters = |part: &dyn Fn(usize, usize) -> Row| {
            itertools::iproduct!(0..quick.len(), 0..LANES).any(|(candidate, lane)| {
                let total: f64 = quick[candidate].iter().map(|row| row[lane]).sum();
                (0..nodes.len()).map(|node| part(candidate, node)[lane]).sum::<f64>() > 2.0 * allowed[candidate] * total
            })
        };
        let is_far = |node: usize| (nodes[node].0 - centre[0]).abs() > HEAVY * spread[(0, 0)];
        if !matters(&|candidate, node| if is_far(node) { quick[candidate][node] } else { Row::ZERO }) {
            return false;
        }
        self.nest.is_thorough = true;
        let thorough = self.sweep(&nodes, nodes.len() / 2, Stage::Usual).0;
        matters(&|candidate, node| Row::from_fn(|lane| thorough[candidate][node][lane] - quick[candidate][node][lane]))
    }

    /// A plane, if it gives nearly all of the pilot what the nested rules give.
    fn tested_plane(&mut self, pilot: &[Data<Row>]) -> Option<Plane> {
        (self.many.joint.suits_a_plane() && self.accuracy.smooth >= FINEST).then_some(())?;
        self.load(&pilot[0]);
        (!self.needs_thorough_rules()).then_some(())?;
        self.nest.is_thorough = false;
        let joint = &self.many.joint;
        let (nodes, allowed) = (self.rough_nodes(), (0..joint.candidates).map(|own| self.allowed(own)).collect_vec());
        let mut plane = Plane::new(joint, &self.many.mode, allowed.clone(), pilot, &nodes);
        plane.prepare(&nodes);
        let ((quick, flags), (nested, doubts)) =
            (plane.sweep(&pilot[0]), self.sweep(&nodes, nodes.len() / 2, Stage::Usual));
        let below = |own: &[Row], lane: usize| {
            let sum = |rows: &[Row]| rows.iter().map(|row| row[lane]).sum::<f64>();
            sum(&own[..own.len() / 2]) / sum(own)
        };
        let agrees = |(candidate, lane): (usize, usize)| {
            (flags | doubts) >> lane & 1 == 1
                || (below(&quick[candidate], lane) - below(&nested[candidate], lane)).abs() < 3.0 * allowed[candidate]
        };
        (flags.count_ones() <= MOST_FLAGGED && itertools::iproduct!(0..allowed.len(), 0..LANES).all(agrees))
            .then_some(plane)
    }

    /// How many of the pilot's batches a grid should be tuned on.
    pub fn pilot_batches(&self) -> usize {
        if self.plane.is_some() { usize::MAX } else { 1 }
    }

    fn allowed(&self, candidate: usize) -> f64 {
        if self.many.joint.is_kinked(candidate) { self.accuracy.kinked } else { self.accuracy.smooth }
    }

    /// With the least bend at which nearly all of the pilot's mass lies within their radius, or else the best that pays.
    fn choose_surrogates(&mut self, pilot: &Data<Row>) {
        let nodes = self.rough_nodes();
        let (mut best, mut fewest) = ((0.0, vec![None; self.plans.len()]), MOST_FLAGGED + 1);
        // A likelihood is too far from a polynomial in heavy tails.
        let mut has_likelihood = true;
        for (bend, first_part) in [(0.0, 0), (0.2, 0), (0.0, 1), (0.3, 1), (0.55, 1)] {
            if bend < 0.3 && !has_likelihood {
                continue;
            }
            self.many.bend = bend;
            let is_worth =
                |own: &mut Self, part: usize| own.many.joint.parts[part].cost > WORTH_REPLACING && part >= first_part;
            self.plans = (0..self.plans.len()).map(|part| is_worth(self, part).then(|| self.coarsest(part))?).collect();
            has_likelihood &= bend > 0.0 || self.plans[0].is_some();
            if self.plans.iter().all(Option::is_none) {
                continue;
            }
            self.load(pilot);
            let flagged = self.sweep(&nodes, nodes.len() / 2, Stage::Usual).1.count_ones();
            if flagged < fewest {
                (best, fewest) = ((bend, self.plans.clone()), flagged);
            }
            if flagged <= 1 {
                break;
            }
        }
        (self.many.bend, self.plans) = best;
        self.load(pilot);
    }

    /// The coarsest lattice that serves nearly all of the pilot, if any is cheaper than the part itself.
    fn coarsest(&mut self, part: usize) -> Option<Fitting> {
        let (joint, many) = (self.many.joint.clone(), &mut self.many);
        let mut before = Vec::new();
        for lattice in joint.lattices(part, (25.0 * joint.inner_nodes()).min(6000.0)) {
            let nodes: Arc<[Position]> = many.nodes(&lattice).into();
            let table = |node: &Position| {
                many.go_to(std::slice::from_ref(node));
                joint.parts[part].tabulated(&many.joint.chart.numbers.iter().map(|row| row[0]).collect_vec())
            };
            let mut fitting = Fitting { tables: nodes.iter().filter_map(table).collect(), lattice, nodes };
            let errors =
                fitting.surrogate(many, part).error.map(|error| if error.is_nan() { f64::INFINITY } else { error });
            let error = errors.into_iter().sorted_by(f64::total_cmp).nth(LANES - 2)?;
            if error <= joint.allowed(part, self.accuracy) / 2.0 {
                return Some(fitting);
            }
            before.push(error);
            still_falls(&before).then_some(())?;
        }
        None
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

impl Fitting {
    fn surrogate(&mut self, density: &mut Density<Row>, part: usize) -> Surrogate {
        let values: Vec<Row> = match self.tables.is_empty() {
            true => self.nodes.iter().map(|node| density.part_at(part, std::slice::from_ref(node))).collect(),
            false => {
                self.tables.iter_mut().map(|table| density.joint.parts[part].by_table(table, &density.raw)).collect()
            }
        };
        Surrogate::through(values, &self.lattice)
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
