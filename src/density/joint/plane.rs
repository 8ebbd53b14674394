//! One nuisance parameter integrated out on nodes that all data sets share. A pilot lays them, and a guard watches them.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Joint;
use super::table::Table;
use crate::density::Data;
use crate::numeric::lanes::vectorized;
use crate::numeric::mode::{Mode, Position};
use crate::numeric::{Interval, LANES, Row};

/// As in a nested rule, a score is sinh(BEND·v)/BEND widths from the centre, with v on an even grid.
const BEND: f64 = 0.3;
/// The steps that are tried.
const STEPS: [f64; 9] = [1.2, 0.95, 0.75, 0.6, 0.48, 0.38, 0.3, 0.22, 0.15];
/// The share of the error allowed that one standard error of the interest may bring in the pilot.
const MARGIN: f64 = 0.03;

/// A rule whose error is past this share of its sum may have missed its mass altogether.
const RESOLVED: f64 = 0.3;

/// Scores of the nuisance parameter, with their weights.
type Rule = Vec<(f64, f64)>;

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
    terms: Vec<Row>,
}

fn rule(centre: f64, width: f64, step: f64, span: Interval) -> Rule {
    let [low, high] = [span.low, span.high].map(|score| (BEND * (score - centre) / width).asinh() / (BEND * step));
    let node = |index: i32| BEND * step * f64::from(index);
    let nodes = (low.floor().min(-2.0) as i32..=high.ceil().max(2.0) as i32).map(node);
    nodes.map(|v| (centre + width * v.sinh() / BEND, width * step * v.cosh())).collect()
}

/// Coarse and wide.
fn scan(centre: f64) -> Rule {
    rule(centre, 0.8, 0.7, Interval::around(centre, 60.0))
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
            terms: Vec::new(),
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
        // Just beside the centre, since a Jacobian may be 0 at a round point.
        let (mut positions, mut ranges) = (vec![(position([0.05, 0.07]), 1.0)], Vec::new());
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
            table.densities(ranges[0].clone(), &mut self.terms);
            for (candidate, (share, allowed)) in shares.iter().zip(&self.allowed).enumerate() {
                let terms = self.terms[candidate..].iter().step_by(shares.len()).take(rule.len());
                let scaled = |term: &Row| Row::from_fn(|lane| (term[lane] * share[lane] / (MARGIN * allowed)).max(0.0));
                trials.push(terms.map(scaled).collect());
            }
        }
        trials
    }

    /// The shortest rule that serves the whole pilot at one position of the interest, or else the finest.
    /// Its mass is looked for around the `guess`.
    fn lay(&mut self, t: f64, guess: f64) -> Rule {
        let mut laid = scan(guess);
        let most = highest(&self.trial(t, &laid));
        let total: f64 = most.iter().sum();
        let mean =
            |of: &dyn Fn(f64) -> f64| laid.iter().zip(&most).map(|(node, own)| of(node.0) * own).sum::<f64>() / total;
        let centre = Some(mean(&|score| score)).filter(|centre| centre.is_finite()).unwrap_or(guess);
        let width = (0.5 * mean(&|score| (score - centre).powi(2)).sqrt()).max(0.5);
        let live =
            laid.iter().zip(&most).filter(|(_, own)| **own > 0.001).map(|(node, _)| Interval::around(node.0, node.1));
        let span = live.fold(Interval::at(centre), Interval::hull);
        for step in STEPS {
            laid = rule(centre, width, step, span);
            let trials = self.trial(t, &laid);
            // One node is kept past those that matter, to show that the tail falls.
            let (most, last) = (highest(&trials), laid.len() - 1);
            let matters = || most.iter().positions(|own| *own > 0.01);
            let (low, high) = (matters().next().unwrap_or(last / 2), matters().next_back().unwrap_or(last / 2));
            let kept = low.saturating_sub(1)..(high + 2).min(laid.len());
            laid = laid[kept.clone()].to_vec();
            let serves = |terms: &Vec<Row>| {
                let [totals, errors] = column(&terms[kept.clone()], 1);
                (0..LANES).all(|lane| errors[lane] <= (RESOLVED * totals[lane]).clamp(0.05, 1.0))
            };
            if trials.iter().all(serves) {
                break;
            }
        }
        laid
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
                let rule = rules.entry(t.to_bits()).or_insert_with(|| self.lay(*t, slope * score));
                slope = if score.abs() > 3.0 { rule[rule.len() / 2].0 / score } else { 0.0 };
            }
        }
        self.table = Some(self.table(nodes.iter().map(|node| (*node, &rules[&node.0.to_bits()]))));
        self.rules = rules;
    }

    /// The work of one data set, in additions.
    pub fn cost(&self) -> f64 {
        let points = self.table.iter().flat_map(|(_, ranges)| ranges).map(Range::len).sum::<usize>();
        (points * 60 * self.joint.candidates) as f64
    }

    /// Each candidate's densities at the nodes times their weights, and a bit for each lane in which those are doubtful.
    pub fn sweep(&mut self, data: &Data<Row>) -> (Vec<Vec<Row>>, u64) {
        let ((table, ranges), candidates) = (self.table.as_mut().expect("it was prepared"), self.allowed.len());
        let mut columns = vec![Vec::with_capacity(ranges.len()); candidates];
        table.load(data);
        for points in ranges.iter() {
            table.densities(points.clone(), &mut self.terms);
            for (candidate, own) in columns.iter_mut().enumerate() {
                own.push(column(&self.terms[candidate..points.len() * candidates], candidates));
            }
        }
        let audits = columns.iter().map(|own| audit(own)).collect_vec();
        let densities = columns.iter().map(|own| own.iter().map(|[total, _]| *total).collect()).collect();
        let is_served = |lane: usize| {
            audits.iter().zip(&self.allowed).all(|([total, error], allowed)| error[lane] < 2.0 * allowed * total[lane])
        };
        (densities, (0..LANES).fold(0, |flags, lane| flags | u64::from(!is_served(lane)) << lane))
    }
}

/// Each node's highest term.
fn highest(trials: &[Vec<Row>]) -> Vec<f64> {
    let at = |node: usize| trials.iter().flat_map(|terms| terms[node].0).fold(0.0, f64::max);
    (0..trials[0].len()).map(at).collect()
}

vectorized! {
    /// The sum of every `stride`-th term, and its error.
    fn column(terms: &[Row], stride: usize) -> [Row; 2] {
        let (count, mut halves) = (terms.len().div_ceil(stride), [Row::ZERO; 2]);
        for (index, term) in terms.iter().step_by(stride).enumerate() {
            halves[index % 2].update(|lane, sum| sum + term[lane]);
        }
        let at = |index: usize| &terms[index * stride];
        let total = Row::from_fn(|lane| halves[0][lane] + halves[1][lane]);
        // Halving the step squares the error.
        let mut error = Row::from_fn(|lane| (halves[0][lane] - halves[1][lane]).powi(2) / (total[lane] + 1e-300));
        for (outer, inner) in [(at(0), at(1)), (at(count - 1), at(count - 2))] {
            error.update(|lane, error| error + outer[lane] / (1.0 - outer[lane] / (inner[lane] + 1e-300)).max(0.002));
        }
        [total, error]
    }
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
