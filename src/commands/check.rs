//! `check`: derives the Δs, measures them from coverage, and gives a verdict on each.

use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;
use rayon::prelude::*;

use super::derive::{describe, expectations, has_no_expansion, values_at};
use super::{DEFAULT_SEED, Derivation, recipe};
use crate::error::{Error, Result};
use crate::evidence::{Contest, Goal, Progress, Route};
use crate::kernel::Evaluator;
use crate::methods::Recipe;
use crate::model::{Candidate, Model};
use crate::report::{Command, Quantity, Record, Report, Status, finite};
use crate::theory::{Order, Term, Theory};
use crate::verdict::{Claim, Verdict, judge, uniformity};

/// How hard `check` looks.
#[derive(Clone, Copy)]
pub struct CheckOptions<'a> {
    /// 2, or 3 for Δ3a and Δ3b too.
    pub order: usize,
    /// The standard error of every Δ at which to stop.
    pub precision: f64,
    /// The most replicates to spend at each point. Running out is inconclusive.
    pub reps: Option<u64>,
    /// The seed.
    pub seed: u64,
    /// Is told how much of how much is done.
    pub progress: Progress<'a>,
}

impl Default for CheckOptions<'_> {
    fn default() -> Self {
        Self { order: 2, precision: 0.01, reps: None, seed: DEFAULT_SEED, progress: &|_, _| {} }
    }
}

/// A candidate at a point, with what is claimed of it there.
#[derive(Clone)]
struct Entry<'a> {
    candidate: &'a Candidate,
    recipe: Recipe,
    claims: Vec<(Quantity, Term, f64)>,
}

/// Work that shares its data sets.
enum Job<'a> {
    Measure(Contest<'a>, Vec<Entry<'a>>),
    Uniformity(Entry<'a>, usize),
}

impl Derivation {
    /// Derives the Δs for every candidate, measures them from coverage, and compares the two.
    pub fn check(&self, options: &CheckOptions) -> Result<Report> {
        if !(1e-7..=1e3).contains(&options.precision) || options.reps == Some(0) {
            return Err(Error::new("--precision must be from 1e-7 to 1000, and --reps at least 1"));
        }
        let (model, theory) = (&self.model, Theory::new(&self.model));
        let mut report = Report::new(Command::Check, model);
        let candidates = model
            .select(&mut report.notes, |candidate| has_no_expansion(candidate).or_else(|| candidate.lacks_values()))?;
        let expansions = describe(&theory, &candidates, options.order, &mut report)?;
        let recipes: Vec<Recipe> = candidates.iter().map(|candidate| recipe(&theory, candidate)).try_collect()?;
        (report.inputs.precision, report.inputs.reps, report.inputs.seed) =
            (Some(options.precision), options.reps, Some(options.seed));

        let mut jobs: Vec<(f64, Job)> = Vec::new();
        for theta in model.points() {
            let (mut at, mut entries) = (Evaluator::new(model.frame.values_at(theta)), Vec::new());
            for (index, (candidate, recipe)) in candidates.iter().zip(&recipes).enumerate() {
                let values = values_at(&theory, candidate, &expansions[index], theta, &mut at, &mut report);
                let entry = |claims| Entry { candidate, recipe: recipe.clone(), claims };
                if !values.is_empty() {
                    let expected =
                        expectations(candidate).map(|(quantity, term, expr)| (quantity, term, at.value(expr)));
                    entries.push(entry(
                        values.into_iter().map(|(term, value)| (term.into(), term, value)).chain(expected).collect(),
                    ));
                } else if report.candidates[index].matching == Order::Exact {
                    jobs.extend(model.sizes.iter().take(3).map(|n| (theta, Job::Uniformity(entry(Vec::new()), *n))));
                } else {
                    let blank = |quantity: Quantity| Record {
                        verdict: Some(Verdict::Inconclusive),
                        ..Record::new(quantity, Some(&candidate.name), Some(theta), f64::NAN)
                    };
                    report.results.extend([Quantity::Delta1, Quantity::Delta2].map(blank));
                }
            }
            let routes = Contest::by_route(model, &entries.iter().map(|entry| entry.recipe.clone()).collect_vec());
            jobs.extend(routes.into_iter().map(|(contest, members)| {
                (theta, Job::Measure(contest, members.iter().map(|member| entries[*member].clone()).collect()))
            }));
        }

        let goal = Goal {
            order: options.order,
            precision: options.precision,
            budget: options.reps,
            seed: options.seed,
            attempt: 0,
        };
        let done = AtomicU64::new(0);
        (options.progress)(0, jobs.len() as u64);
        let run = |(theta, job): &(f64, Job)| {
            job.run(model, *theta, goal)
                .inspect(|_| (options.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, jobs.len() as u64))
        };
        report.results.extend(jobs.par_iter().map(run).collect::<Result<Vec<_>>>()?.concat());
        let place = |row: &Record| {
            (
                report.inputs.candidates.iter().position(|name| row.candidate.as_ref() == Some(name)),
                model.points().iter().position(|theta| row.theta == Some(*theta)),
            )
        };
        report.results = report.results.iter().cloned().sorted_by_cached_key(place).collect();

        let binding = || report.results.iter().filter(|row| row.quantity != Quantity::Delta2Published);
        let ran_out = binding().any(|row| row.verdict == Some(Verdict::Inconclusive) && row.error.is_some());
        report.status = binding().filter_map(|row| row.verdict).map(Status::from).fold(report.status, Status::max);
        if ran_out {
            report.note(
                "some figures are inconclusive at this precision: allow more --reps, or ask for a coarser --precision"
                    .into(),
            );
        }
        Ok(report)
    }
}

impl Job<'_> {
    fn run(&self, model: &Model, theta: f64, goal: Goal) -> Result<Vec<Record>> {
        let record = |entry: &Entry, quantity: Quantity, value: f64| {
            Record::new(quantity, Some(&entry.candidate.name), Some(theta), value)
        };
        let (contest, entries) = match self {
            Self::Measure(contest, entries) => (contest, entries),
            Self::Uniformity(entry, n) => {
                let (p_value, verdict) =
                    uniformity(&Contest::on_raw_data(model, std::slice::from_ref(&entry.recipe)), theta, *n, goal)?;
                return Ok(vec![Record {
                    n: Some(*n),
                    verdict: Some(verdict),
                    route: Some(Route::Simulated),
                    ..record(entry, Quantity::Uniformity, p_value)
                }]);
            }
        };
        let index = |term: Term| {
            [Term::Delta1, Term::Delta2, Term::Delta3a, Term::Delta3b].iter().position(|own| *own == term).unwrap_or(1)
        };
        let all = || {
            entries.iter().enumerate().flat_map(|(recipe, entry)| entry.claims.iter().map(move |claim| (recipe, claim)))
        };
        let claims =
            all().map(|(recipe, (_, term, value))| Claim { recipe, term: index(*term), value: *value }).collect_vec();
        let (judgements, measurement) = judge(contest, theta, goal, &claims)?;
        let rows = all().zip(judgements).map(|((recipe, (quantity, _, derived)), judgement)| Record {
            n: measurement.sizes.last().copied(),
            error: finite(judgement.measured.error()),
            derived: finite(*derived),
            verdict: Some(judgement.verdict),
            could_hide: judgement.could_hide,
            route: Some(measurement.route),
            ..record(&entries[recipe], *quantity, judgement.measured.value)
        });
        let failures = entries
            .iter()
            .zip(&measurement.failures)
            .filter(|(_, count)| **count > 0)
            .map(|(entry, count)| record(entry, Quantity::Failures, *count as f64));
        Ok(rows.chain(failures).collect())
    }
}
