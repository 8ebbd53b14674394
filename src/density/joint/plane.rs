//! One nuisance parameter integrated out on nodes that all data sets share. A pilot lays them, and a guard watches them.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Joint;
use super::rule::{RESOLVED, Rule, column, lay, scan};
use super::table::Table;
use crate::density::Data;
use crate::density::engine::ROUNDING_AT_NODE;
use crate::numeric::lanes::{bits, vectorized};
use crate::numeric::mode::{Mode, Position};
use crate::numeric::{LANES, Real, Row};

/// The share of the error allowed that one standard error of the interest may bring in the pilot.
const MARGIN: f64 = 0.1;

/// The scores of a table's first points. They lie beside the centre, since a Jacobian may be 0 at a round point.
const WITNESSES: [[f64; 2]; 4] = [[0.05, 0.07], [1.3, 0.6], [-1.2, 0.9], [0.3, -1.1]];

#[derive(Clone)]
pub struct Plane {
    joint: Joint,
    mode: Mode,
    /// For each candidate, the error allowed in H.
    allowed: Vec<f64>,
    /// Each batch of the pilot, with 1 over each candidate's whole mass.
    pilot: Arc<Vec<(Data<Row>, Vec<Row>)>>,
    /// By the interest's position.
    rules: FxHashMap<u64, Rule>,
    /// With the points that belong to each of the interest's nodes.
    table: Option<(Table, Vec<Range<usize>>)>,
    /// Takes that table's place, which then only witnesses its first points.
    single: Option<Table<f32>>,
}

impl Plane {
    /// The scores are those of the `mode`. `nodes` is a rough rule over the interest.
    pub fn new(joint: &Joint, mode: &Mode, allowed: Vec<f64>, pilot: &[Data<Row>], nodes: &[(f64, f64)]) -> Self {
        let mut plane = Self {
            joint: joint.clone(),
            mode: mode.clone(),
            allowed,
            pilot: Arc::default(),
            rules: nodes.iter().map(|(t, _)| (t.to_bits(), scan(0.0))).collect(),
            table: None,
            single: None,
        };
        plane.prepare(nodes);
        let with_shares = |data: &Data<Row>| {
            let share = |own: &Vec<Row>| Row::from_fn(|lane| own.iter().map(|row| row[lane]).sum::<f64>().recip());
            (data.clone(), plane.sweep(data).0.iter().map(share).collect())
        };
        plane.pilot = Arc::new(pilot.iter().map(with_shares).collect());
        plane.rules.clear();
        plane
    }

    /// For the interest's positions with their weights, each with a rule.
    fn table<'a>(&mut self, columns: impl Iterator<Item = ((f64, f64), &'a Rule)>) -> (Table, Vec<Range<usize>>) {
        let Mode { centre, spread, .. } = &self.mode;
        let position = |scores: [f64; 2]| centre + spread * Position::from_row_slice(&scores);
        let (mut positions, mut ranges) = (WITNESSES.map(|scores| (position(scores), 1.0)).to_vec(), Vec::new());
        for ((t, weight), rule) in columns {
            let (first, share) = ((t - centre[0]) / spread[(0, 0)], weight / spread[(0, 0)]);
            ranges.push(positions.len()..positions.len() + rule.len());
            positions.extend(rule.iter().map(|(score, own)| (position([first, *score]), share * own)));
        }
        (Table::new(&mut self.joint, &positions), ranges)
    }

    /// For each batch of the pilot and each candidate: its terms, as shares of the error allowed in a standard error of the interest.
    fn trial(&mut self, t: f64, rule: &Rule) -> Vec<Vec<Row>> {
        let (mut table, ranges) = self.table([((t, self.mode.spread[(0, 0)]), rule)].into_iter());
        let mut trials = Vec::new();
        for (data, shares) in self.pilot.iter() {
            table.load(data);
            let terms = table.densities(ranges[0].clone());
            for (candidate, (share, allowed)) in shares.iter().zip(&self.allowed).enumerate() {
                let terms = terms[candidate..].iter().step_by(shares.len());
                let scaled = |term: &Row| Row::from_fn(|lane| (term[lane] * share[lane] / (MARGIN * allowed)).max(0.0));
                trials.push(terms.map(scaled).collect());
            }
        }
        trials
    }

    /// Readies itself for the interest's positions, with their weights.
    pub fn prepare(&mut self, nodes: &[(f64, f64)]) {
        let mut rules = std::mem::take(&mut self.rules);
        // From the middle outward, so that each rule starts from where its neighbours have led the mass.
        let middle = nodes.partition_point(|(t, _)| *t < self.mode.centre[0]);
        for side in [nodes[middle..].iter().collect_vec(), nodes[..middle].iter().rev().collect()] {
            let mut slope = 0.0;
            for (t, _) in side {
                let score = (t - self.mode.centre[0]) / self.mode.spread[(0, 0)];
                let rule = rules.entry(t.to_bits()).or_insert_with(|| lay(slope * score, |rule| self.trial(*t, rule)));
                slope = if score.abs() > 3.0 { rule[rule.len() / 2].0 / score } else { 0.0 };
            }
        }
        self.table = Some(self.table(nodes.iter().map(|node| (*node, &rules[&node.0.to_bits()]))));
        self.rules = rules;
    }

    pub fn narrow(&mut self, pilot: &Data<Row>) {
        self.single = self.table.as_ref().map(|(table, _)| table.single(pilot));
    }

    /// The work of one data set, in additions.
    pub fn cost(&self) -> f64 {
        let points = self.table.iter().flat_map(|(_, ranges)| ranges).map(Range::len).sum::<usize>();
        (points * 60 * self.joint.candidates) as f64
    }

    /// Each candidate's densities at the nodes times their weights, and a bit for each lane in which those are doubtful.
    pub fn sweep(&mut self, data: &Data<Row>) -> (Vec<Vec<Row>>, u64) {
        let ((table, ranges), candidates) = (self.table.as_mut().expect("it was prepared"), self.allowed.len());
        table.load(data);
        let (columns, rounded) = match &mut self.single {
            None => (columns(table, ranges, candidates), 0),
            Some(single) => {
                single.load(data);
                let rounded = differences(single.densities(0..WITNESSES.len()), table.densities(0..WITNESSES.len()));
                (columns(single, ranges, candidates), rounded)
            }
        };
        let audits = columns.iter().map(|own| audit(own)).collect_vec();
        let densities = columns.iter().map(|own| own.iter().map(|[total, _]| *total).collect()).collect();
        let is_served = |lane: usize| {
            audits.iter().zip(&self.allowed).all(|([total, error], allowed)| error[lane] < 2.0 * allowed * total[lane])
        };
        (densities, rounded | !bits(is_served))
    }
}

/// For each candidate and each of the interest's nodes, the sum over its points and the error of that.
fn columns<T: Real>(table: &mut Table<T>, ranges: &[Range<usize>], candidates: usize) -> Vec<Vec<[Row; 2]>> {
    let mut columns = (0..candidates).map(|_| Vec::with_capacity(ranges.len())).collect_vec();
    for points in ranges {
        let terms = table.densities(points.clone());
        columns.iter_mut().enumerate().for_each(|(candidate, own)| own.push(column(&terms[candidate..], candidates)));
    }
    columns
}

/// A bit for each lane in which rounding shows.
fn differences(rounded: &[Row<f32>], exact: &[Row]) -> u64 {
    let is_near = |own: f32, exact: f64| (own.wide() - exact).abs() <= ROUNDING_AT_NODE * exact;
    !bits(|lane| rounded.iter().zip(exact).all(|(own, exact)| is_near(own[lane], exact[lane])))
}

vectorized! {
    /// The sum over the interest's nodes, and its error. Where a rule may have missed its mass, its neighbour's stands for that.
    fn audit(columns: &[[Row; 2]]) -> [Row; 2] {
        let [mut total, mut error] = [Row::ZERO; 2];
        for [own, errors] in columns {
            total.update(|lane, sum| sum + own[lane]);
            error.update(|lane, sum| sum + errors[lane]);
        }
        for [[a, of_a], [b, of_b]] in columns.array_windows() {
            for lane in 0..LANES {
                let is_edge = (of_a[lane] < RESOLVED * a[lane]) != (of_b[lane] < RESOLVED * b[lane]);
                error[lane] += if is_edge { 5.0 * (a[lane] + b[lane]) } else { 0.0 };
            }
        }
        [total, error]
    }
}
