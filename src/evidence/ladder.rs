//! Measures the expansion's coefficients: moments of Z on a ladder of sample sizes, extrapolated in 1/n.

use itertools::Itertools;
use nalgebra::DMatrix;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Contest;
use super::controls::{Controls, Pilot};
use super::regression::Regression;
use super::surface::Surface;
use crate::density::Accuracy;
use crate::error::Result;

const MAX_SIZE: usize = 100_000;
/// The observations that one point may use when no budget is given, at second and at third order.
const DEFAULT_WORK: [f64; 2] = [4e9, 3e10];

pub const RESPONSES: usize = 4;

/// The functions of Z whose means hold Δ1, Δ2, Δ3a and Δ3b.
pub fn responses(z: f64) -> [f64; RESPONSES] {
    let third = z * (z * z - 3.0) / 6.0;
    [-z, (1.0 - z * z) / 2.0, third - z, -third]
}

/// Each mean times this power of √n is a series in 1/n, and the Δ is its coefficient of this power of 1/n.
const SERIES: [(i32, usize); RESPONSES] = [(1, 0), (2, 0), (1, 1), (3, 0)];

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
    /// 0 at first. A second look takes larger samples and fresh replicates.
    pub attempt: u64,
}

#[derive(Clone, Copy)]
pub struct Measured {
    pub value: f64,
    /// From the noise of the means.
    noise: f64,
    /// How far the value moves without the lowest rung, which stands for what the extrapolation misses.
    drift: f64,
}

impl Measured {
    pub fn error(self) -> f64 {
        self.noise.hypot(self.drift)
    }
}

pub struct Measurement {
    /// For each recipe: Δ1 and Δ2, and at third order Δ3a and Δ3b.
    pub terms: Vec<Vec<Measured>>,
    pub failures: Vec<u64>,
    pub route: Route,
    pub sizes: Vec<usize>,
    pub replicates: u64,
}

impl Measurement {
    /// Whether there were enough replicates for the errors themselves to be trusted.
    pub fn is_reliable(&self) -> bool {
        self.route == Route::Exact || self.replicates >= 2000 * self.sizes.len() as u64
    }
}

impl Goal {
    fn terms(&self) -> usize {
        2 * self.order - 2
    }
}

/// What each rung's mean of a response is multiplied by in its Δ.
fn weights(sizes: &[usize], response: usize) -> Vec<f64> {
    let ((power, coefficient), top) = (SERIES[response], sizes[sizes.len() - 1] as f64);
    let inverse =
        DMatrix::from_fn(sizes.len(), sizes.len(), |rung, degree| (top / sizes[rung] as f64).powi(degree as i32))
            .try_inverse()
            .expect("the sizes differ");
    sizes
        .iter()
        .enumerate()
        .map(|(rung, n)| inverse[(coefficient, rung)] * top.powi(coefficient as i32) * (*n as f64).sqrt().powi(power))
        .collect()
}

/// `mean` gives a rung's mean of the response, with its error.
fn extrapolate(sizes: &[usize], response: usize, mean: impl Fn(usize) -> (f64, f64)) -> Measured {
    let (all, upper) = (weights(sizes, response), weights(&sizes[1..], response));
    let value: f64 = all.iter().enumerate().map(|(rung, weight)| weight * mean(rung).0).sum();
    let noise = all.iter().enumerate().map(|(rung, weight)| (weight * mean(rung).1).powi(2)).sum::<f64>().sqrt();
    Measured {
        value,
        noise,
        drift: (value - upper.iter().enumerate().map(|(rung, weight)| weight * mean(rung + 1).0).sum::<f64>()).abs(),
    }
}

/// By integration if the contest is on statistics, and else by simulation.
pub fn measure(contest: &Contest, truth: f64, goal: Goal) -> Result<Measurement> {
    let pilot = Pilot::new(contest.model, truth);
    let first = pilot.first_size(contest.model) << goal.attempt;
    if contest.equation.of_statistics {
        by_integration(contest, truth, goal, 2 * first)
    } else {
        by_simulation(contest, truth, goal, first, &Controls::new(contest, &pilot, goal.order))
    }
}

fn by_integration(contest: &Contest, truth: f64, goal: Goal, first: usize) -> Result<Measurement> {
    let (mut sizes, mut means, mut best) = (Vec::new(), Vec::new(), None::<(f64, Measurement)>);
    let rungs = goal.order + 2;
    for n in (0..12).map(|step| first << step).take_while(|n| *n <= 10 * MAX_SIZE) {
        means.push(Surface::new(contest, truth, n, Accuracy { smooth: 1e-11, kinked: 1e-11 }, &[])?.means(responses));
        sizes.push(n);
        let Some(start) = sizes.len().checked_sub(rungs) else { continue };
        // Rounding in the log-likelihood grows with n.
        let term = |recipe: usize, response: usize| {
            extrapolate(&sizes[start..], response, |rung| {
                (means[start + rung][recipe][response], 3e-11 + 1e-15 * sizes[start + rung] as f64)
            })
        };
        let terms = (0..contest.recipes.len())
            .map(|recipe| (0..goal.terms()).map(|response| term(recipe, response)).collect_vec())
            .collect_vec();
        let worst = terms
            .iter()
            .flatten()
            .map(|term| if term.error().is_nan() { f64::MAX } else { term.error() })
            .fold(0.0, f64::max);
        if best.as_ref().is_none_or(|(least, _)| worst < *least) {
            best = Some((
                worst,
                Measurement {
                    terms,
                    failures: vec![0; contest.recipes.len()],
                    route: Route::Exact,
                    sizes: sizes[start..].to_vec(),
                    replicates: 0,
                },
            ));
        }
        if worst <= goal.precision / 20.0 {
            break;
        }
    }
    Ok(best.expect("the first size leaves room for a whole ladder").1)
}

fn by_simulation(contest: &Contest, truth: f64, goal: Goal, first: usize, controls: &Controls) -> Result<Measurement> {
    let (ratio, count, training): (usize, usize, usize) = if goal.order == 2 { (4, 3, 1024) } else { (3, 4, 6144) };
    let first = first.min(MAX_SIZE / ratio.pow(count as u32 - 1));
    let mut sizes = (0..count as u32).map(|step| first * ratio.pow(step)).collect_vec();
    let (budget, mut spent, mut work) = (goal.budget.unwrap_or(u64::MAX), 0, 0.0);
    // The residuals of a large sample are small, so it needs fewer replicates.
    let opening = |n: usize| {
        (budget / count as u64).min((8_000_000 / n).clamp(3 * training, 9216.max(4 * training)) as u64) as usize
    };
    let start = |n: usize| {
        let opening = opening(n);
        let smooth =
            (0.1 * goal.precision / (n as f64).sqrt().powi(goal.order as i32)).clamp(1e-9, Accuracy::SIMULATION.smooth);
        let accuracy = Accuracy { smooth, kinked: (100.0 * smooth).max(1e-5) };
        let mut rung = Regression::new(
            contest,
            controls,
            truth,
            n,
            accuracy,
            &[goal.seed, goal.attempt],
            training.min(opening / 2).max(1),
        )?;
        rung.extend((opening - training.min(opening / 2)).max(2));
        Ok(rung)
    };
    let mut rungs: Vec<Regression> = Vec::new();
    loop {
        for n in &sizes[rungs.len()..] {
            rungs.push(start(*n)?);
            (spent, work) = (spent + opening(*n) as u64, work + (opening(*n) * n) as f64);
        }
        let term =
            |recipe: usize, response: usize| extrapolate(&sizes, response, |rung| rungs[rung].mean(recipe, response));
        let terms = (0..contest.recipes.len())
            .map(|recipe| (0..goal.terms()).map(|response| term(recipe, response)).collect_vec())
            .collect_vec();
        let open = itertools::iproduct!(0..terms.len(), 0..goal.terms())
            .filter(|(recipe, response)| terms[*recipe][*response].error() > goal.precision)
            .collect_vec();
        let wants_larger = |&(recipe, response): &(usize, usize)| {
            let (term, (power, coefficient)) = (terms[recipe][response], SERIES[response]);
            // The noise that a given amount of work leaves, at a rung.
            let noise = |rung: usize| {
                rungs[rung].mean(recipe, response).1
                    * (rungs[rung].replicates as f64).sqrt()
                    * (sizes[rung] as f64).sqrt().powi(power + 2 * coefficient as i32 + 1)
            };
            let is_biased = term.drift > 0.6 * goal.precision && term.drift > 0.5 * term.noise;
            is_biased || (term.noise > 2.0 * goal.precision && noise(count - 1) < 0.7 * noise(count - 2))
        };
        let (left, work_left) = (
            budget.saturating_sub(spent),
            if goal.budget.is_some() { f64::INFINITY } else { DEFAULT_WORK[goal.order - 2] - work },
        );
        let higher = sizes[count - 1] * ratio;
        if open.iter().any(wants_larger)
            && higher <= MAX_SIZE
            && left >= opening(higher) as u64
            && work_left > (opening(higher) * higher) as f64
        {
            rungs.remove(0);
            sizes = [&sizes[1..], &[higher]].concat();
            continue;
        }
        // Each rung gets replicates in proportion to its share of the noise, over the root of its cost.
        let mut more = vec![0.0f64; count];
        for (recipe, response) in
            open.into_iter().filter(|(recipe, response)| terms[*recipe][*response].noise > 0.3 * goal.precision)
        {
            let spreads = weights(&sizes, response)
                .into_iter()
                .zip(&rungs)
                .map(|(weight, rung)| weight.abs() * rung.mean(recipe, response).1 * (rung.replicates as f64).sqrt())
                .collect_vec();
            let allowed = (0.85 * goal.precision.powi(2) - terms[recipe][response].drift.powi(2))
                .max(0.08 * goal.precision.powi(2));
            let total: f64 = spreads.iter().zip(&sizes).map(|(spread, n)| spread * (*n as f64).sqrt()).sum();
            for (rung, more) in more.iter_mut().enumerate() {
                let have = rungs[rung].replicates as f64;
                *more =
                    more.max((spreads[rung] / (sizes[rung] as f64).sqrt() * total / allowed).min(6.0 * have) - have);
            }
        }
        let cost: f64 = more.iter().zip(&sizes).map(|(more, n)| more * *n as f64).sum();
        let share = (left as f64 / more.iter().sum::<f64>()).min(work_left / cost).min(1.0);
        let more = more.into_iter().map(|more| (more * share) as usize).collect_vec();
        if more.iter().all(|more| *more < 64) {
            let failures =
                (0..terms.len()).map(|recipe| rungs.iter().map(|rung| rung.failures(recipe)).sum()).collect();
            return Ok(Measurement { terms, failures, route: Route::Simulated, sizes, replicates: spent });
        }
        for ((rung, more), n) in rungs.iter_mut().zip(more).zip(&sizes) {
            rung.extend(more);
            (spent, work) = (spent + more as u64, work + (more * n) as f64);
        }
    }
}
