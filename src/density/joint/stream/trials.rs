//! Tries the quicker ways on a study's pilot: surrogates, a plane, and rules that are not thorough.

use std::sync::Arc;

use itertools::Itertools;

use super::Stream;
use crate::density::Data;
use crate::density::engine::{FINEST, Stage};
use crate::density::joint::WORTH_REPLACING;
use crate::density::joint::density::Density;
use crate::density::joint::plane::Plane;
use crate::kernel::Machine;
use crate::numeric::mode::{Mode, Position};
use crate::numeric::surrogate::{Lattice, Surrogate, still_falls};
use crate::numeric::{LANES, Row};

/// Surrogates pay while they leave no more than this many of 64 data sets to be answered alone.
const MOST_FLAGGED: u32 = 4;
/// Tails are heavy if they have mass this many widths from θ0.
const HEAVY: f64 = 10.0;

/// A lattice, its nodes' positions, and the part's tables at each if it has those.
#[derive(Clone)]
pub struct Fitting {
    lattice: Arc<Lattice>,
    pub nodes: Arc<[Position]>,
    pub tables: Vec<Machine>,
}

impl Fitting {
    pub fn surrogate(&mut self, density: &mut Density<Row>, part: usize) -> Surrogate {
        let values: Vec<Row> = match self.tables.is_empty() {
            true => self.nodes.iter().map(|node| density.part_at(part, std::slice::from_ref(node))).collect(),
            false => {
                self.tables.iter_mut().map(|table| density.joint.parts[part].by_table(table, &density.raw)).collect()
            }
        };
        Surrogate::through(values, &self.lattice)
    }
}

impl Stream {
    /// A rough rule over the interest, with as many nodes below θ0 as above it.
    fn rough_nodes(&self) -> Vec<(f64, f64)> {
        let (centre, width) = (self.many.mode.centre[0], self.many.mode.spread[(0, 0)]);
        let node = |step: i32| (f64::from(step) + 0.5) / 5.0;
        (-16..16).map(node).map(|v| (centre + 4.0 * width * v.sinh(), 0.8 * width * v.cosh())).collect()
    }

    /// Whether the pilot has heavy tails, in which thorough rules find mass that the others miss.
    pub(super) fn needs_thorough_rules(&mut self) -> bool {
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
    pub(super) fn tested_plane(&mut self, pilot: &[Data<Row>]) -> Option<Plane> {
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

    /// With the least bend at which nearly all of the pilot's mass lies within their radius, or else the best that pays.
    pub(super) fn choose_surrogates(&mut self, pilot: &Data<Row>) {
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
}
