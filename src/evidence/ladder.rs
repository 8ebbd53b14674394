//! Measures the expansion's coefficients on a ladder of sample sizes, which climbs until the moments of Z have settled.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::controls::Controls;
use super::outlook::{Edge, LEAST_SIZE, Outlook};
use super::pilot::Pilot;
use super::regression::Regression;
use super::series::{Mean, Measured, SERIES, extrapolate, weights};
use super::surface::Surface;
use super::{Cell, Contest, Failures};
use crate::density::Accuracy;
use crate::error::Result;
use crate::methods::Recipe;
use crate::model::Model;

/// The largest sample that is simulated with every observation kept, simulated as sums, and integrated.
const MAX_SIZE: usize = 100_000;
const MAX_SUMMED: usize = 300_000;
const MAX_INTEGRATED: usize = 1 << 20;
/// The work that one look at one point may take when no budget is given, at second and at third order.
/// It is for each parameter, up to four.
const DEFAULT_WORK: [f64; 2] = [4e9, 3e10];
/// About a second's.
const SMALL_WORK: f64 = 2e8;

/// How a figure was found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    /// By integration or summation over the statistics.
    Exact,
    /// From random replicates.
    Simulated,
}

#[derive(Clone, Copy)]
pub struct Goal {
    pub order: usize,
    pub precision: f64,
    /// The most replicates to spend.
    pub budget: Option<u64>,
    pub seed: u64,
    /// 0 at first. Each further look takes fresh replicates.
    pub attempt: u64,
    /// The ladder starts no lower, if it has room.
    pub from: usize,
}

/// What a ladder gives for one recipe.
pub struct Reading {
    /// Δ1 and Δ2, and at third order Δ3a and Δ3b.
    pub terms: Vec<Measured>,
    pub sizes: Vec<usize>,
    /// With the largest share at any of the sizes.
    pub failures: Failures,
    /// How many replicates had no answer.
    pub failed: u64,
}

pub struct Measurement {
    /// For each recipe.
    pub readings: Vec<Reading>,
    pub route: Route,
    pub replicates: u64,
    /// Whether the ladder would have climbed on, but for the goal's budget.
    pub was_held: bool,
    /// The nearest.
    pub edge: Edge,
    /// The size below which the likelihood is ruled by observations too rare to be in most samples.
    pub onset: f64,
}

impl Reading {
    /// `mean` gives a response's mean at a rung.
    fn new(sizes: &[usize], goal: Goal, mean: impl Fn(usize, usize) -> Mean) -> Self {
        let means = |response: usize| (0..sizes.len()).map(|rung| mean(rung, response)).collect_vec();
        let share = means(0).iter().map(|mean| mean.failing).fold(0.0, f64::max);
        let mut terms =
            (0..2 * goal.order - 2).map(|response| extrapolate(sizes, response, &means(response))).collect_vec();
        // While the variance of Z still moves, its mean can move as much.
        terms[0].creep = terms[0].creep.max(terms[1].creep / (sizes[sizes.len() - 1] as f64).sqrt());
        Self { terms, sizes: sizes.to_vec(), failures: Failures { share, ..Failures::default() }, failed: 0 }
    }

    pub fn top(&self) -> usize {
        self.sizes[self.sizes.len() - 1]
    }

    /// Whether the ladder is in the regime where the expansion holds, as far as this term goes. One moment can stand
    /// still by accident outside it, so the mean and the variance of Z must both have settled.
    pub fn has_settled(&self, term: usize, precision: f64) -> bool {
        [0, 1, term].iter().all(|term| self.terms[*term].creep <= precision / 2.0)
    }

    fn worst_error(&self) -> f64 {
        self.terms.iter().map(|term| if term.error().is_nan() { f64::MAX } else { term.error() }).fold(0.0, f64::max)
    }
}

impl Measurement {
    /// Whether there were enough replicates for the errors themselves to be trusted.
    pub fn is_reliable(&self) -> bool {
        self.route == Route::Exact || self.replicates >= 2000 * self.readings[0].sizes.len() as u64
    }
}

/// Whether larger samples promise to end the failures, given their shares at the lowest and the highest rung.
fn failures_fade(lowest: f64, highest: f64) -> bool {
    highest < lowest / 2.0
}

/// The ratio between a simulated ladder's sizes, and their count.
fn steps(order: usize) -> (usize, u32) {
    if order == 2 { (4, 3) } else { (3, 4) }
}

/// Why no ladder can reach the sizes at which the expansion shows, if so.
pub fn ladder_obstacle(model: &Model, recipe: &Recipe) -> Option<String> {
    let (largest, period) = (recipe.largest_size(), model.frame.design.table.height());
    let (ratio, count) = steps(3);
    let most = MAX_SIZE.min(largest) / ratio.pow(count - 1);
    if period > most && largest >= 16 * LEAST_SIZE {
        return Some(format!(
            "the design has more rows than the limit of {most} for measuring, since each n repeats it whole"
        ));
    }
    (largest < 16 * LEAST_SIZE).then(|| {
        format!("its sum of minors can be worked out only up to n = {largest}, where the expansion does not yet show; use norm = \"l2\"")
    })
}

/// The contest is about one interest. By integration if it is on statistics, and else by simulation.
pub fn measure(contest: &Contest, truth: &[f64], goal: Goal) -> Result<Measurement> {
    let pilot = Pilot::new(contest.model, truth);
    let Outlook { first, nearest: edge } = Outlook::new(&pilot, contest.interests[0]);
    if contest.equation.of_statistics {
        let readings = by_integration(contest, truth, goal, goal.from.max(2 * first))?;
        return Ok(Measurement { readings, route: Route::Exact, replicates: 0, was_held: false, edge, onset: 0.0 });
    }
    let mut controls = Controls::new(contest, &pilot, goal.order);
    // Where no sample gets clear of the edge, the cheapest ladder shows that as well as any.
    let is_cut_off = edge.clearance * (MAX_SUMMED as f64).sqrt() < 3.0;
    let (mut from, mut spent) = (goal.from.max(if is_cut_off { LEAST_SIZE } else { first }), (0, 0.0));
    let mut can_deepen = true;
    loop {
        let mut climb = Climb::new(contest, truth, goal, from, &controls);
        (climb.is_cut_off, (climb.spent, climb.work)) = (is_cut_off, spent);
        let (mut deeper, mut ready) = (None, None);
        // The dearest rungs are spared where the first ones already show too much noise.
        while climb.rungs.len() < climb.sizes.len() && deeper.is_none() {
            // A cell is mostly made on one thread, so the next is made meanwhile.
            let (n, next) = (climb.sizes[climb.rungs.len()], climb.sizes.get(climb.rungs.len() + 1).copied());
            let cell = |n: usize| cell_at(contest, truth, n, goal, &controls);
            let added;
            (added, ready) =
                rayon::join(|| ready.unwrap_or_else(|| cell(n)).map(|cell| climb.add_rung(n, cell)), || next.map(cell));
            added?;
            if can_deepen && climb.wants_deeper() {
                deeper = controls.deeper(contest, &pilot, goal.order);
                can_deepen = deeper.is_some();
            }
        }
        let Some(deeper) = deeper else {
            let readings = climb.run()?;
            let Climb { spent: replicates, was_held, .. } = climb;
            return Ok(Measurement {
                readings,
                route: Route::Simulated,
                replicates,
                was_held,
                edge,
                onset: controls.onset(),
            });
        };
        (from, spent) = (climb.sizes[0], (climb.spent, climb.work));
        controls = deeper;
    }
}

fn by_integration(contest: &Contest, truth: &[f64], goal: Goal, first: usize) -> Result<Vec<Reading>> {
    let (count, mut sizes, mut rungs) = (goal.order + 2, Vec::new(), Vec::new());
    let mut best = contest.recipes.iter().map(|_| None::<Reading>).collect_vec();
    let first = first.min(MAX_INTEGRATED >> (count - 1));
    for n in std::iter::successors(Some(first), |n| Some(2 * n)).take_while(|n| *n <= MAX_INTEGRATED) {
        match Surface::new(contest, truth, n, Accuracy { smooth: 1e-11, kinked: 1e-11 }, &[]) {
            Ok(mut surface) => rungs.push(surface.means()),
            Err(error) if sizes.len() < count => return Err(error),
            Err(_) => break,
        }
        sizes.push(n);
        let Some(start) = sizes.len().checked_sub(count) else { continue };
        let mut is_done = true;
        for (recipe, best) in best.iter_mut().enumerate() {
            let own = rungs[start..].iter().map(|rung| &rung[recipe]).collect_vec();
            let mut reading = Reading::new(&sizes[start..], goal, |rung, response| own[rung].0[response]);
            reading.failures.causes = own.iter().filter_map(|(_, cause)| *cause).collect();
            let [lowest, highest] = [0, count - 1].map(|rung| own[rung].0[0].failing);
            // Larger samples overrule smaller ones, however sure those looked.
            let overrules = |best: &Reading| {
                reading.worst_error() < best.worst_error()
                    || !reading.has_settled(0, goal.precision)
                    || reading.terms.iter().zip(&best.terms).any(|(new, old)| new.beyond(*old) > goal.precision / 20.0)
            };
            let best =
                if best.as_ref().is_none_or(overrules) { best.insert(reading) } else { best.get_or_insert(reading) };
            is_done &=
                best.worst_error() <= goal.precision / 20.0 || (highest > 1e-3 && !failures_fade(lowest, highest));
        }
        if is_done {
            break;
        }
    }
    Ok(best.into_iter().map(|best| best.expect("the first size leaves room for a whole ladder")).collect())
}

fn cell_at(contest: &Contest, truth: &[f64], n: usize, goal: Goal, controls: &Controls) -> Result<Cell> {
    let smooth =
        (0.1 * goal.precision / (n as f64).sqrt().powi(goal.order as i32)).clamp(1e-9, Accuracy::SIMULATION.smooth);
    Cell::new(contest, truth, n, Accuracy { smooth, kinked: (100.0 * smooth).max(1e-5) }, &[], &controls.functions)
}

/// The work of one replicate of this size, where a plain observation counts 1.
fn cost_of(cell: &Cell, n: usize) -> f64 {
    n as f64 * cell.work() + cell.overhead()
}

/// A simulated ladder, with what it has cost so far.
struct Climb<'a> {
    contest: &'a Contest<'a>,
    controls: &'a Controls,
    truth: &'a [f64],
    goal: Goal,
    /// The replicates that each rung's regression is fitted on, and the fewest that it is then applied to.
    training: usize,
    least: usize,
    sizes: Vec<usize>,
    rungs: Vec<Regression<'a>>,
    spent: u64,
    work: f64,
    was_held: bool,
    /// Whether no sample gets clear of the edge. The ladder then stays small.
    is_cut_off: bool,
}

impl<'a> Climb<'a> {
    fn new(contest: &'a Contest<'a>, truth: &'a [f64], goal: Goal, first: usize, controls: &'a Controls) -> Self {
        let ((ratio, count), few): (_, usize) = (steps(goal.order), if goal.order == 2 { 1024 } else { 6144 });
        // Each size repeats the design whole.
        let (period, most) = (contest.equation.design.table.height(), MAX_SIZE.min(contest.largest_size()));
        let first = first.div_ceil(period).min(most / ratio.pow(count - 1) / period) * period;
        let sizes = (0..count).map(|step| first * ratio.pow(step)).collect();
        Self {
            contest,
            controls,
            truth,
            goal,
            training: few.max(16 * controls.chosen.iter().map(Vec::len).max().unwrap_or(0)),
            least: 2 * few,
            sizes,
            rungs: Vec::new(),
            spent: 0,
            work: 0.0,
            is_cut_off: false,
            was_held: false,
        }
    }

    /// The replicates that a rung starts with, if each has this cost. The residuals of a large sample are small, so it needs fewer.
    fn opening(&self, cost: f64) -> usize {
        let cheap = ((8e6 / cost) as usize).min(9216.max(2 * self.least));
        let wanted = if self.is_cut_off { cheap.clamp(256, self.least) } else { cheap.max(self.training + self.least) };
        (self.goal.budget.unwrap_or(u64::MAX) / self.sizes.len() as u64).min(wanted as u64) as usize
    }

    fn cost(&self, replicates: usize, n: usize) -> f64 {
        // A size that has no rung yet is priced as the nearest one is.
        let nearest = self.sizes.iter().zip(&self.rungs).min_by_key(|(size, _)| size.abs_diff(n));
        replicates as f64 * cost_of(&nearest.expect("there is a rung").1.cell, n)
    }

    fn spend(&mut self, replicates: usize, n: usize) {
        (self.spent, self.work) = (self.spent + replicates as u64, self.work + self.cost(replicates, n));
    }

    /// The replicates and the work that are left. A budget in replicates lifts the limit on work.
    fn left(&self) -> (f64, f64) {
        match self.goal.budget {
            Some(budget) => (budget.saturating_sub(self.spent) as f64, f64::INFINITY),
            None => (
                f64::INFINITY,
                (DEFAULT_WORK[self.goal.order - 2] * self.truth.len().min(4) as f64 - self.work).max(0.0),
            ),
        }
    }

    fn add_rung(&mut self, n: usize, cell: Cell) {
        let Self { controls, truth, goal, .. } = *self;
        let opening = self.opening(cost_of(&cell, n));
        let training = self.training.min(opening * self.training / (self.training + self.least / 2));
        let mut rung = Regression::new(cell, controls, truth, n, [goal.seed, goal.attempt], training.max(1));
        // Data sets with no answer are the slowest, and a few show as much as many.
        rung.extend((opening - training).clamp(2, if rung.mostly_fails { 256 } else { usize::MAX }));
        self.rungs.push(rung);
        self.spend(opening, n);
    }

    fn readings(&self) -> Vec<Reading> {
        let reading =
            |recipe| Reading::new(&self.sizes, self.goal, |rung, response| self.rungs[rung].mean(recipe, response));
        (0..self.contest.recipes.len()).map(reading).collect()
    }

    /// What each rung adds to a term's noise, times the root of its replicates.
    fn spreads(&self, recipe: usize, response: usize) -> Vec<f64> {
        let spread = |(weight, rung): (f64, &Regression)| {
            weight.abs() * rung.mean(recipe, response).noise * (rung.replicates as f64).sqrt()
        };
        weights(&self.sizes, response).into_iter().zip(&self.rungs).map(spread).collect()
    }

    /// The root of the least work that would leave a term with these spreads a noise of 1.
    fn effort(&self, spreads: &[f64]) -> f64 {
        spreads.iter().zip(&self.sizes).map(|(spread, n)| spread * self.cost(1, *n).sqrt()).sum()
    }

    /// Whether the precision is so far off that starting again with more controls is the shorter way.
    fn wants_deeper(&self) -> bool {
        let terms = itertools::iproduct!(0..self.contest.recipes.len(), 0..2 * self.goal.order - 2);
        let most = terms.map(|(recipe, response)| self.effort(&self.spreads(recipe, response))).fold(0.0, f64::max);
        let (needed, (replicates, work)) = ((most / self.goal.precision).powi(2), self.left());
        // The rungs that are yet to open count as work, and can only add to what is needed.
        let unopened = self.sizes[self.rungs.len()..].iter().map(|n| self.cost(self.opening(self.cost(1, *n)), *n));
        let opened = self.work + unopened.sum::<f64>();
        let has_room = replicates > 4.0 * self.spent as f64 && work > 2.0 * opened;
        !self.is_cut_off && has_room && needed > (5.0 * opened).max(SMALL_WORK)
    }

    fn run(&mut self) -> Result<Vec<Reading>> {
        loop {
            let mut readings = self.readings();
            let terms = itertools::iproduct!(0..readings.len(), 0..readings[0].terms.len())
                .map(|(recipe, response)| (recipe, response, readings[recipe].terms[response]))
                .collect_vec();
            let (higher, (replicates, work)) = (readings[0].top() * (self.sizes[1] / self.sizes[0]), self.left());
            let limit = if self.rungs[0].cell.keeps_raw { MAX_SIZE } else { MAX_SUMMED };
            if !self.is_cut_off
                && higher <= limit.min(self.contest.largest_size())
                && terms.iter().any(|(recipe, response, term)| self.wants_larger(*recipe, *response, *term))
            {
                let opening = self.opening(self.cost(1, higher));
                self.was_held = replicates < opening as f64 || work < self.cost(opening, higher);
                if !self.was_held {
                    self.rungs.remove(0);
                    self.sizes = [&self.sizes[1..], &[higher]].concat();
                    self.add_rung(higher, cell_at(self.contest, self.truth, higher, self.goal, self.controls)?);
                    continue;
                }
            }
            let more = self.allot(&terms);
            if more.iter().all(|more| *more < 64) {
                for (recipe, reading) in readings.iter_mut().enumerate() {
                    reading.failed = self.rungs.iter().map(|rung| rung.failures(recipe)).sum();
                    reading.failures.causes = self.rungs.iter().flat_map(|rung| rung.causes(recipe)).collect();
                }
                return Ok(readings);
            }
            for (rung, more) in more.into_iter().enumerate() {
                self.rungs[rung].extend(more);
                self.spend(more, self.sizes[rung]);
            }
        }
    }

    fn wants_larger(&self, recipe: usize, response: usize, term: Measured) -> bool {
        let (precision, top, (power, coefficient)) = (self.goal.precision, self.sizes.len() - 1, SERIES[response]);
        let mean = |rung: usize| self.rungs[rung].mean(recipe, response);
        if term.hidden > 0.6 * precision {
            return failures_fade(mean(0).failing, mean(top).failing);
        } else if term.rounding > 0.3 * precision {
            return false;
        }
        // The noise that a given amount of work leaves, at a rung.
        let noise = |rung: usize| {
            mean(rung).noise
                * self.cost(self.rungs[rung].replicates, self.sizes[rung]).sqrt()
                * (self.sizes[rung] as f64).sqrt().powi(power + 2 * coefficient as i32)
        };
        let is_biased = term.error() > precision && term.bias() > 0.6 * precision && term.bias() > 0.5 * term.noise;
        let is_noisier_below = term.noise > 2.0 * precision && noise(top) < 0.7 * noise(top - 1);
        term.creep > precision / 2.0 || is_biased || is_noisier_below || self.pays_to_climb(recipe, response)
    }

    /// At third order the residuals of a smooth Jacobian end by falling faster than the work rises, though rare data sets
    /// hide that in the first rungs. So a further rung is opened where that costs little beside the work that is left.
    fn pays_to_climb(&self, recipe: usize, response: usize) -> bool {
        let (top, ratio) = (self.sizes.len() - 1, self.sizes[1] / self.sizes[0]);
        let is_smooth = |recipe: &Recipe| {
            recipe.target().is_some_and(|own| own.jacobian.kinks(self.contest.model.frame.theta()).is_empty())
        };
        let spread =
            |rung: usize| self.rungs[rung].mean(recipe, response).noise * (self.rungs[rung].replicates as f64).sqrt();
        let (needed, higher) =
            ((self.effort(&self.spreads(recipe, response)) / self.goal.precision).powi(2), ratio * self.sizes[top]);
        self.goal.order == 3
            && self.truth.len() == 1
            && spread(top) < spread(0) * (ratio.pow(top as u32) as f64).powf(-1.5)
            && needed > 4.0 * self.cost(self.opening(self.cost(1, higher)), higher)
            && self.contest.recipes.iter().all(is_smooth)
    }

    /// The replicates to add to each rung: in proportion to its share of the noise, over the root of its cost.
    fn allot(&self, terms: &[(usize, usize, Measured)]) -> Vec<usize> {
        let (precision, (replicates, work)) = (self.goal.precision, self.left());
        let mut more = vec![0.0f64; self.sizes.len()];
        for (recipe, response, term) in terms {
            let is_hopeless = self.is_cut_off || term.bias() > precision.max(term.noise) || term.error().is_nan();
            if term.error() <= precision || term.noise <= 0.3 * precision || is_hopeless {
                continue;
            }
            let spreads = self.spreads(*recipe, *response);
            let allowed = (0.85 * precision.powi(2) - term.bias().powi(2)).max(0.08 * precision.powi(2));
            let total = self.effort(&spreads);
            // Once it is plain that all the work would not do, no more is wasted.
            if self.work > work / 16.0 && total * total / allowed > 4.0 * work {
                continue;
            }
            for (rung, more) in more.iter_mut().enumerate() {
                let (have, cost) = (self.rungs[rung].replicates as f64, self.cost(1, self.sizes[rung]));
                *more = more.max((spreads[rung] / cost.sqrt() * total / allowed).min(6.0 * have) - have);
            }
        }
        let cost: f64 = more.iter().zip(&self.sizes).map(|(more, n)| more * self.cost(1, *n)).sum();
        let share = (replicates / more.iter().sum::<f64>()).min(work / cost).min(1.0);
        more.into_iter().map(|more| (more * share) as usize).collect()
    }
}
