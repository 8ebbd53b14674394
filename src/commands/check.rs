//! `check`: derives the Δs, measures them from coverage, and gives a verdict on each.

use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;
use rayon::prelude::*;

use super::describe::{Derived, describe, has_no_expansion};
use super::values::{value_of, values_at};
use super::{DEFAULT_SEED, Derivation, check_order, recipe, study_obstacle};
use crate::error::{Error, Result, quoted};
use crate::evidence::{Contest, Goal, Progress, Route, Testimony, Witness, ladder_obstacle};
use crate::format::significant;
use crate::kernel::Evaluator;
use crate::methods::Recipe;
use crate::model::{Candidate, Frame, Model};
use crate::numeric::tolerance;
use crate::report::{Command, Comparison, INTERRUPTED, Quantity, Record, Report, Status, finite};
use crate::theory::{Order, Term, Theory};
use crate::verdict::{Claim, Verdict, judge, uniformity};
use crate::workers::{enter, regardless, unless_interrupted};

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
    /// Each value with its error.
    claims: Vec<(Quantity, Term, f64, f64)>,
}

/// Work on one interest that shares its data sets.
struct Job<'a> {
    point: &'a [f64],
    contest: Contest<'a>,
    /// For each of the contest's recipes.
    entries: Vec<Entry<'a>>,
    /// The sample size at which H is tested for uniformity, in place of a measurement of the Δs.
    uniform_at: Option<usize>,
}

impl Derivation {
    /// Derives the Δs for every candidate, measures them from coverage, and compares the two.
    ///
    /// If its [`Task`](crate::Task) is interrupted, it returns what is finished, and the rest is inconclusive.
    pub fn check(&self, options: &CheckOptions) -> Result<Report> {
        enter(|| {
            if !(1e-7..=1e3).contains(&options.precision) || options.reps == Some(0) {
                return Err(Error::new("--precision must be from 1e-7 to 1000, and --reps at least 1"));
            }
            check_order(options.order)?;
            let each = |own: &Self, progress: Progress| own.checked(&CheckOptions { progress, ..*options });
            Ok(self.each_in_turn(options.progress, each)?.report())
        })
    }

    /// At one value of each constant.
    fn checked(&self, options: &CheckOptions) -> Result<Report> {
        let (model, theory) = (&self.model, self.theory());
        let mut report = Report::new(Command::Check, model);
        model.frame.design.require()?;
        let obstacle =
            |candidate: &Candidate| has_no_expansion(candidate).or_else(|| study_obstacle(&theory, candidate));
        let candidates = model.select(&mut report.notes, obstacle)?;
        let derived = describe(&theory, &candidates, options.order, &mut report)?;
        let recipes: Vec<Recipe> = candidates.iter().map(|candidate| recipe(&theory, candidate)).try_collect()?;
        (report.inputs.precision, report.inputs.reps, report.inputs.seed) =
            (Some(options.precision), options.reps, Some(options.seed));

        let (interests, mut jobs) = (model.studied_interests(), Vec::new());
        for point in model.points() {
            let mut at = Evaluator::new(model.frame.values_at(point));
            for interest in &interests {
                let own = derived.iter().filter(|own| own.interest.name == interest.name).zip(&recipes);
                jobs.extend(Job::plan(&theory, own, point, &mut at, &mut report));
            }
        }

        let goal = Goal {
            order: options.order,
            precision: options.precision,
            budget: options.reps,
            seed: options.seed,
            attempt: 0,
            from: 0,
        };
        let done = AtomicU64::new(0);
        (options.progress)(0, jobs.len() as u64);
        let run = |job: &Job| {
            let rows = unless_interrupted(|| job.run(goal))?;
            (options.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, jobs.len() as u64);
            Some(rows)
        };
        // The witness goes first, so that an interruption seldom leaves a verdict without it.
        let (testimonies, outcomes): (Vec<_>, Vec<_>) = rayon::join(
            || model.points().par_iter().map(|point| unless_interrupted(|| witness(model, point, &jobs))).collect(),
            || jobs.par_iter().map(run).collect(),
        );
        if let Some(Some(Err(error))) = outcomes.first()
            && report.results.is_empty()
            && outcomes.iter().all(|own| matches!(own, Some(Err(_))))
        {
            return Err(error.clone());
        }
        let rows = |(job, outcome): (&Job, Option<Result<_>>)| {
            let rows = outcome.unwrap_or_else(|| Err(Error::new(INTERRUPTED)));
            rows.unwrap_or_else(|error| job.unmeasured(error.without_flags().message()))
        };
        regardless(|| report.results.extend(jobs.iter().zip(outcomes).flat_map(rows)));
        if testimonies.iter().any(Option::is_none) {
            report.note("the run was interrupted before each Jacobian had its independent witness".into());
            report.status = report.status.max(Status::Inconclusive);
        }
        let testimonies = testimonies.into_iter().flatten().flatten().collect();
        report.add_testimonies(&model.frame, testimonies);
        let place = |row: &Record| {
            (
                report.inputs.candidates.iter().position(|name| row.candidate.as_ref() == Some(name)),
                interests.iter().position(|interest| row.parameter == model.label(interest)),
                model.points().iter().position(|point| row.point.values().eq(point)),
                row.quantity as u8,
            )
        };
        report.results = report.results.iter().cloned().sorted_by_cached_key(place).collect();

        let binding = report.results.iter().filter(|row| row.quantity != Quantity::Delta2Published);
        report.status = binding.filter_map(|row| row.verdict).map(Status::from).fold(report.status, Status::max);
        report.explain_inconclusive_rows(&model.frame);
        Ok(report)
    }
}

/// What the witness says of each candidate that is measured at a point.
fn witness<'a>(model: &Model, point: &'a [f64], jobs: &[Job<'a>]) -> Vec<(&'a Candidate, &'a [f64], Testimony)> {
    let used =
        jobs.iter().filter(|job| job.point == point).flat_map(|job| job.entries.iter().zip(&job.contest.recipes));
    let mut witness = Witness::new(model, point);
    let examine = |(entry, recipe): (&Entry<'a>, &Recipe)| {
        let Recipe::Jacobian(target) = recipe else { return None };
        Some((entry.candidate, point, witness.examine(entry.candidate.jacobian()?, target)))
    };
    used.unique_by(|(entry, _)| &entry.candidate.name).filter_map(examine).collect()
}

impl Report {
    fn add_testimonies(&mut self, frame: &Frame, testimonies: Vec<(&Candidate, &[f64], Testimony)>) {
        for (Candidate { name, .. }, point, testimony) in testimonies {
            match testimony {
                Testimony::Holds => {}
                Testimony::Differs(reason) => {
                    let (candidate, quantity) = (Some(name.clone()), Quantity::Jacobian);
                    self.comparisons.push(Comparison {
                        candidate,
                        quantity,
                        parameter: None,
                        verdict: Verdict::Disagree,
                        reason,
                        point: Default::default(),
                    });
                    self.status = Status::Refuted;
                }
                Testimony::Unavailable(reason) => self.note(format!(
                    "the Jacobian of `{name}` has no independent witness at {}: {reason}",
                    frame.describe(point)
                )),
            }
        }
    }

    /// One note for each reason and interest.
    fn explain_inconclusive_rows(&mut self, frame: &Frame) {
        let mut groups = indexmap::IndexMap::<_, Vec<_>>::new();
        for row in self.results.iter().filter(|row| row.verdict == Some(Verdict::Inconclusive)) {
            groups.entry((row.reason.as_deref().unwrap_or_default(), &row.parameter)).or_default().push(row);
        }
        let note = |((reason, interest), rows): ((&str, &Option<String>), Vec<&Record>)| {
            let names = quoted(rows.iter().filter_map(|row| row.candidate.as_ref()).unique());
            let interest = interest.as_ref().map_or(String::new(), |name| format!(" on `{name}`"));
            let points = rows.iter().map(|row| row.point.values().copied().collect_vec());
            let points = match &frame.parameters[..] {
                [only] => format!("{} = {}", only.name, points.map(|own| significant(own[0], 15)).unique().join(", ")),
                _ => points.map(|point| frame.describe(&point)).unique().join(" and at "),
            };
            let terms = rows.iter().map(|row| row.quantity.label()).unique().join(", ");
            format!("inconclusive for {names}{interest} at {points} ({terms}): {reason}")
        };
        groups.into_iter().map(note).collect_vec().into_iter().for_each(|note| self.note(note));
    }
}

impl<'a> Job<'a> {
    /// The work for the candidates on one interest at a point. What cannot be checked gets its rows at once.
    fn plan(
        theory: &Theory<'a>,
        candidates: impl Iterator<Item = (&'a Derived<'a>, &'a Recipe)>,
        point: &'a [f64],
        at: &mut Evaluator,
        report: &mut Report,
    ) -> Vec<Self> {
        let (model, mut jobs, mut measured) = (theory.model, Vec::new(), Vec::new());
        for (own @ &Derived { candidate, interest, .. }, recipe) in candidates {
            let mut values = values_at(theory, own, point, at, report);
            values.retain(|(term, _)| !term.is_of_calibration());
            let blank = |quantity: Quantity, reason: String| Record {
                reason: Some(reason),
                verdict: Some(Verdict::Inconclusive),
                ..Record::at(quantity, Some(&candidate.name), model, interest, point)
            };
            if !values.is_empty() {
                let expected =
                    own.expected.iter().map(|&(quantity, term, expr)| (quantity, term, value_of(expr, 1.0, at)));
                let mut claims = Vec::new();
                for (quantity, term, value) in
                    values.into_iter().map(|(term, value)| (term.into(), term, value)).chain(expected)
                {
                    match value {
                        Ok(own) if let Some(reason) = ladder_obstacle(model, recipe) => {
                            report.results.push(Record { derived: finite(own.value), ..blank(quantity, reason) })
                        }
                        Ok(own) => claims.push((quantity, term, own.value, own.error.max(tolerance::ZERO))),
                        Err(doubt) => report.results.push(blank(
                            quantity,
                            format!(
                                "the formula has no value to check, since {doubt}; try a point nearby, or `simulate`"
                            ),
                        )),
                    }
                }
                measured.extend((!claims.is_empty()).then(|| (Entry { candidate, claims }, interest, recipe.clone())));
            } else if own.matching == Order::Exact {
                // Exactness holds at every n, so no large one need be drawn.
                jobs.extend(model.sizes.iter().map(|n| (*n).min(500)).unique().take(3).map(|n| Self {
                    point,
                    contest: Contest::on_raw_data(model, std::slice::from_ref(recipe)).about(interest),
                    entries: vec![Entry { candidate, claims: Vec::new() }],
                    uniform_at: Some(n),
                }));
            } else {
                let obstacle = theory.obstacle_at(&own.expansion, at).unwrap_or_default();
                let reason = format!("there is no expansion to check, since {obstacle}; use `simulate`");
                report.results.extend([Quantity::Delta1, Quantity::Delta2].map(|term| blank(term, reason.clone())));
            }
        }
        let (entries, interests, recipes): (Vec<_>, Vec<_>, Vec<_>) = measured.into_iter().multiunzip();
        jobs.extend(Contest::by_route(model, &recipes).into_iter().map(|(contest, members)| Self {
            point,
            contest: contest.about(interests[0]),
            entries: members.iter().map(|member| entries[*member].clone()).collect(),
            uniform_at: None,
        }));
        jobs
    }

    /// Its rows, with the reason in place of a measurement.
    fn unmeasured(&self, reason: &str) -> Vec<Record> {
        let rows = self.entries.iter().flat_map(|Entry { candidate, claims }| {
            let claims = claims.iter().map(|(quantity, _, derived, _)| (*quantity, finite(*derived)));
            claims.chain(self.uniform_at.map(|_| (Quantity::Uniformity, None))).map(|(quantity, derived)| Record {
                n: self.uniform_at,
                derived,
                verdict: Some(Verdict::Inconclusive),
                reason: Some(reason.into()),
                ..Record::at(quantity, Some(&candidate.name), self.contest.model, self.contest.interests[0], self.point)
            })
        });
        rows.collect()
    }

    fn run(&self, goal: Goal) -> Result<Vec<Record>> {
        let Self { point, contest, entries, .. } = self;
        let record = |entry: &Entry, quantity: Quantity, value: f64| Record {
            value: finite(value),
            ..Record::at(quantity, Some(&entry.candidate.name), contest.model, contest.interests[0], point)
        };
        if let Some(n) = self.uniform_at {
            let (p_value, verdict) = uniformity(contest, point, n, goal)?;
            return Ok(vec![Record {
                n: Some(n),
                verdict: Some(*verdict.as_ref().unwrap_or(&Verdict::Inconclusive)),
                reason: verdict.err(),
                route: Some(Route::Simulated),
                ..record(&entries[0], Quantity::Uniformity, p_value)
            }]);
        }
        let index = |term: Term| {
            [Term::Delta1, Term::Delta2, Term::Delta3a, Term::Delta3b].iter().position(|own| *own == term).unwrap_or(1)
        };
        let all = || {
            entries.iter().enumerate().flat_map(|(recipe, entry)| entry.claims.iter().map(move |claim| (recipe, claim)))
        };
        let claims = all()
            .map(|(recipe, (_, term, value, error))| Claim { recipe, term: index(*term), value: *value, error: *error })
            .collect_vec();
        let (judgements, measurement) = judge(contest, point, goal, &claims)?;
        let rows = all().zip(judgements).map(|((recipe, (quantity, _, derived, _)), judgement)| Record {
            n: Some(judgement.size),
            error: finite(judgement.measured.error()),
            derived: finite(*derived),
            verdict: Some(judgement.verdict),
            could_hide: judgement.could_hide,
            reason: judgement.reason,
            route: Some(measurement.route),
            ..record(&entries[recipe], *quantity, judgement.measured.value)
        });
        let failures = entries.iter().zip(&measurement.readings).filter(|(_, reading)| reading.failed > 0).map(
            |(entry, reading)| Record {
                reason: Some(reading.failures.to_string()),
                ..record(entry, Quantity::Failures, reading.failed as f64)
            },
        );
        Ok(rows.chain(failures).collect())
    }
}
