//! `simulate`: coverage, interval lengths and the median's error, by sampling or exactly.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rayon::prelude::*;

use super::shards::resume;
use super::sweep::{Part, Swept};
use super::{DEFAULT_LEVELS, DEFAULT_SEED, Derivation, checked_levels, names, recipe, study_obstacle};
use crate::density::Accuracy;
use crate::error::{Error, Result};
use crate::evidence::{
    Cell, Contest, Failures, Figure, Figures, Layout, Measure, Progress, Share, Study, exact_figures, exact_obstacle,
};
use crate::methods::Recipe;
use crate::model::{Model, Point};
use crate::output::write_atomically;
use crate::report::{Command, Inputs, Quantity, Record, Report, Status, Substudy, finite};
use crate::workers::enter;

const MAX_REPLICATES: u64 = 1_000_000_000_000;
const MAX_SHARDS: u64 = 100_000;
const MAX_CELLS: usize = 10_000;

/// What `simulate` computes, and how.
#[derive(Clone)]
pub struct SimulateOptions<'a> {
    /// One-sided levels. Each but 0.5 is also an end of an equal-tailed interval.
    pub levels: Vec<f64>,
    /// The kinds of figure.
    pub measure: Vec<Measure>,
    /// Integrate or sum instead of sampling.
    pub exact: bool,
    /// The replicates at each point and sample size.
    pub reps: u64,
    /// The seed.
    pub seed: u64,
    /// Run only part i of N, from 1. The report then holds sums for [`merge`](crate::merge), and no results.
    pub shard: Option<(u64, u64)>,
    /// Save progress here, and resume from it.
    pub checkpoint: Option<&'a Path>,
    /// Is told how much of how much is done.
    pub progress: Progress<'a>,
}

impl Default for SimulateOptions<'_> {
    fn default() -> Self {
        let measure = vec![Measure::Coverage, Measure::Length, Measure::Median];
        Self {
            levels: DEFAULT_LEVELS.into(),
            measure,
            exact: false,
            reps: 100_000,
            seed: DEFAULT_SEED,
            shard: None,
            checkpoint: None,
            progress: &|_, _| {},
        }
    }
}

impl SimulateOptions<'_> {
    fn check(&self) -> Result<()> {
        if !(2..=MAX_REPLICATES).contains(&self.reps) {
            return Err(Error::new(format!("--reps must be from 2 to the limit of {MAX_REPLICATES}")));
        } else if self.shard.is_some_and(|(shard, shards)| !(1..=shards).contains(&shard) || shards > MAX_SHARDS) {
            return Err(Error::new(format!("a shard is i/N, with i from 1 to N and N at most {MAX_SHARDS}")));
        } else if self.exact && (self.shard.is_some() || self.checkpoint.is_some()) {
            return Err(Error::new("--exact draws no replicates, so it has no shards or checkpoints"));
        }
        checked_levels(&self.levels).map(drop)
    }

    /// Whether other runs must arrive at the same study.
    fn is_long(&self) -> bool {
        self.shard.is_some() || self.checkpoint.is_some()
    }
}

/// The study at one value of each constant.
struct Plan {
    report: Report,
    recipes: Vec<Recipe>,
}

impl Plan {
    fn header(&self) -> Report {
        self.report.clone()
    }

    fn study<'a>(&self, model: &'a Model, options: &SimulateOptions) -> Study<'a> {
        let inputs = &self.report.inputs;
        Study {
            contest: Contest::cheapest(model, &self.recipes, &inputs.n),
            cells: inputs.cells(),
            layout: inputs.layout(),
            replicates: options.reps,
            seed: options.seed,
        }
    }
}

/// The error is that of the first cell that fails, and is about the points of all that fail in the same way.
fn each_cell<T: Send>(cells: &[(Point, usize)], work: impl Fn(&[f64], usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let outcomes: Vec<_> = cells.par_iter().map(|(point, n)| work(point, *n)).collect();
    let failed = cells.iter().zip(&outcomes).filter_map(|((point, _), own)| Some((point, own.as_ref().err()?)));
    let Some((_, first)) = failed.clone().next() else { return outcomes.into_iter().collect() };
    Err(first.clone().of_points(failed.filter(|(_, own)| own.message() == first.message()).map(|(point, _)| point)))
}

impl Inputs {
    /// Where every parameter is an interest, their lists are paired up, with the last value of a short one repeated.
    fn all_points(&self) -> Vec<Vec<f64>> {
        let count = self.at.values().map(Vec::len).max().unwrap_or(0);
        let point =
            |index: usize| self.at.values().filter_map(|values| values.get(index).or(values.last()).copied()).collect();
        if self.interests.is_empty() { (0..count).map(point).collect() } else { self.points.clone() }
    }

    /// Each interest, with its true value at each point.
    pub(crate) fn truths(&self) -> Vec<(&String, Vec<f64>)> {
        let own = |(index, name)| (name, self.all_points().iter().map(|point: &Vec<f64>| point[index]).collect());
        let named = self.interests.iter().map(|(name, values)| (name, values.clone()));
        if self.interests.is_empty() { self.at.keys().enumerate().map(own).collect() } else { named.collect() }
    }

    /// The parameters' values and n, for every cell.
    pub(crate) fn cells(&self) -> Vec<(Vec<f64>, usize)> {
        itertools::iproduct!(self.all_points(), self.n.iter().copied()).collect()
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout::new(&self.levels, &self.measure)
    }
}

impl Derivation {
    /// Measures every candidate at each point and sample size.
    pub fn simulate(&self, options: &SimulateOptions) -> Result<Report> {
        enter(|| {
            self.check_study(options)?;
            if options.exact {
                let each = |own: &Self, progress: Progress| own.integrated(options, progress);
                return Ok(self.each_in_turn(options.progress, each)?.report());
            }
            let plans = self.plans(options, options.is_long())?;
            // To find the points that cannot be simulated takes time, so a short study first tries them all.
            self.sample(&plans, options).or_else(|error| match options.is_long() {
                true => Err(error),
                false => self.sample(&self.plans(options, true)?, options),
            })
        })
    }

    /// The report that [`simulate`](Self::simulate) would return, without its results. It identifies the study.
    pub fn study(&self, options: &SimulateOptions) -> Result<Report> {
        enter(|| {
            Ok(self.check_study(options).and_then(|()| self.plans(options, options.is_long()))?.join(Plan::header))
        })
    }

    fn check_study(&self, options: &SimulateOptions) -> Result<()> {
        options.check()?;
        let points = Report::new(Command::Simulate, &self.model).inputs.all_points();
        self.sweep.check_size(points.len() * self.model.sizes.len(), MAX_CELLS, "cells in the study")
    }

    /// `tries_cells` leaves out the points at which a cell cannot be prepared.
    fn plans(&self, options: &SimulateOptions, tries_cells: bool) -> Result<Swept<Plan>> {
        self.each_in_turn(&|_, _| {}, |own, _| {
            let plan = own.plan(options)?;
            if tries_cells {
                let Study { contest, cells, layout, .. } = plan.study(&own.model, options);
                each_cell(&cells, |point, n| {
                    Cell::new(&contest, point, n, Accuracy::SIMULATION, &layout.solved, &[]).map(drop)
                })?;
            }
            Ok(plan)
        })
    }

    fn sample(&self, plans: &Swept<Plan>, options: &SimulateOptions) -> Result<Report> {
        let (header, (shard, shards)) = (plans.join(Plan::header), options.shard.unwrap_or((1, 1)));
        let (mut studies, mut state) = (Vec::new(), Vec::new());
        for Part { point, derivation, answer } in &plans.parts {
            let study = answer.study(&derivation.as_ref().unwrap_or(self).model, options);
            let Report { inputs, notes, .. } = answer.header();
            state.push(Substudy { point: point.clone(), inputs, notes, share: study.share(shard, shards) });
            studies.push(study);
        }
        if let Some(path) = options.checkpoint.filter(|path| path.exists()) {
            state = resume(path, &header.with_sums(&state))?;
        }
        let save = |state: &[Substudy]| {
            let write = |path| write_atomically(path, header.with_sums(state).to_json().as_bytes());
            options.checkpoint.map_or(Ok(()), write)
        };
        save(&state)?;
        let (chunks, mut saved_at) = (state.iter().map(|own| own.share.chunks).sum(), Instant::now());
        for (index, study) in studies.iter().enumerate() {
            let before: u64 = state[..index].iter().map(|own| own.share.chunks).sum();
            if state[index].share.next == state[index].share.chunks {
                continue;
            }
            state[index].share = study.run(state[index].share.clone(), |share| {
                (options.progress)(before + share.next, chunks);
                if options.checkpoint.is_none() || saved_at.elapsed() < Duration::from_millis(700) {
                    return Ok(());
                }
                (state[index].share, saved_at) = (share.clone(), Instant::now());
                save(&state)
            })?;
        }
        save(&state)?;
        Ok(if options.shard.is_some() { header.with_sums(&state) } else { header.with_results_of(state) })
    }

    fn plan(&self, options: &SimulateOptions) -> Result<Plan> {
        let (model, theory) = (&self.model, self.theory());
        model.frame.design.require()?;
        self.check_methods()?;
        let mut report = Report::new(Command::Simulate, model);
        let needs_more = |candidate| recipe(&theory, candidate).ok().and_then(|recipe| exact_obstacle(model, &recipe));
        let candidates = model.select(&mut report.notes, |candidate| {
            study_obstacle(&theory, candidate)
                .or_else(|| options.exact.then(|| needs_more(model.candidate(&candidate.name).ok()?))?)
        })?;
        for (terms, n) in
            itertools::iproduct!(candidates.iter().filter_map(|candidate| candidate.terms()), &model.sizes)
        {
            terms
                .equation
                .check_at(&model.frame.values_with_size(*n))
                .map_err(|error| error.help("use a larger n, or leave out the candidates that have this equation"))?;
        }
        let recipes: Vec<Recipe> = candidates.iter().map(|candidate| recipe(&theory, candidate)).try_collect()?;
        for ((candidate, recipe), n) in itertools::iproduct!(candidates.iter().zip(&recipes), &model.sizes) {
            if let Some(obstacle) = recipe.size_obstacle(model, *n) {
                return Err(candidate.place.error(format!("`{}` cannot be simulated: {obstacle}", candidate.name)));
            }
        }
        let sampled = !options.exact;
        report.inputs = Inputs {
            candidates: names(&candidates),
            n: model.sizes.clone(),
            levels: checked_levels(&options.levels)?,
            measure: options.measure.iter().copied().sorted().dedup().collect(),
            exact: Some(options.exact),
            reps: sampled.then_some(options.reps),
            seed: sampled.then_some(options.seed),
            ..report.inputs
        };
        Ok(Plan { report, recipes })
    }

    fn integrated(&self, options: &SimulateOptions, progress: Progress) -> Result<Report> {
        let Plan { mut report, recipes } = self.plan(options)?;
        let (model, cells, layout) = (&self.model, report.inputs.cells(), report.inputs.layout());
        let (groups, interests) = (Contest::by_route(model, &recipes), model.studied_interests().len());
        let done = AtomicU64::new(0);
        let one_cell = |truth: &[f64], n: usize| {
            let mut figures = vec![Figures::default(); recipes.len() * interests];
            for (contest, members) in &groups {
                let slots = members.iter().flat_map(|member| member * interests..(member + 1) * interests);
                slots.zip(exact_figures(contest, truth, n, &layout)?).for_each(|(slot, own)| figures[slot] = own);
            }
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, cells.len() as u64);
            Ok(figures)
        };
        let figures = each_cell(&cells, one_cell)?;
        report.add_figures(
            |cell, slot| figures[cell][slot].failures.clone(),
            |cell, slot, figure| {
                let Figures { values, failures, uncalibrated } = &figures[cell][slot];
                match figure {
                    Figure::Failures => Some((if failures.share > 1e-7 { failures.share } else { 0.0 }, 0.0)),
                    Figure::Uncalibrated => Some(*uncalibrated).filter(|(share, _)| *share > 1e-7),
                    _ => layout.figures.iter().position(|own| *own == figure).map(|index| values[index]),
                }
            },
        );
        Ok(report)
    }
}

impl Report {
    /// Adds the results that a whole study's sums give.
    pub(super) fn with_tallies(mut self, share: &Share) -> Self {
        let layout = self.inputs.layout();
        self.add_figures(
            |cell, slot| share.tallies[cell][slot].failing(),
            |cell, slot, figure| {
                Some(share.tallies[cell][slot].figure(figure, &layout))
                    .filter(|(count, _)| !matches!(figure, Figure::AtBoundary | Figure::Uncalibrated) || *count > 0.0)
            },
        );
        self
    }

    /// `figure` takes a cell and a slot to a value and its error, over the data sets that have an answer.
    fn add_figures(
        &mut self,
        failures: impl Fn(usize, usize) -> Failures,
        figure: impl Fn(usize, usize, Figure) -> Option<(f64, f64)>,
    ) {
        let (inputs, layout) = (self.inputs.clone(), self.inputs.layout());
        let (truths, is_named) = (inputs.truths(), inputs.at.len() > 1 || !inputs.interests.is_empty());
        let slots = itertools::iproduct!(&inputs.candidates, &truths).enumerate();
        for ((slot, (candidate, (interest, truths))), (cell, (point, n))) in
            itertools::iproduct!(slots, inputs.cells().into_iter().enumerate())
        {
            let failures = failures(cell, slot);
            for kind in
                layout.figures.iter().copied().chain([Figure::Failures, Figure::AtBoundary, Figure::Uncalibrated])
            {
                let Some((value, error)) = figure(cell, slot, kind) else { continue };
                let (quantity, level) = match kind {
                    Figure::OneSided(level) => (Quantity::OneSided, Some(level)),
                    Figure::TwoSided(level) => (Quantity::TwoSided, Some(level)),
                    Figure::Length(level) => (Quantity::Length, Some(level)),
                    Figure::MedianError => (Quantity::MedianError, None),
                    Figure::Failures => (Quantity::Failures, None),
                    Figure::AtBoundary => (Quantity::AtBoundary, None),
                    Figure::Uncalibrated => (Quantity::Uncalibrated, None),
                };
                let mut row = Record::new(quantity, Some(candidate), truths.get(cell / inputs.n.len()).copied(), value);
                row.error = finite(error);
                match kind {
                    Figure::Failures if value > 0.0 => self.note(format!(
                        "`{candidate}` has no answer for some data sets, {}. Its figures are over the others, with errors widened by the share that is missing",
                        failures.explanation()
                    )),
                    Figure::Failures => {}
                    Figure::AtBoundary => self.note("where the likelihood is highest at an end of the range, `wald`, `expansion`, `rstar` and `pstar` take the answer of `root`".into()),
                    Figure::Uncalibrated => self.note(format!("`{candidate}` keeps its uncalibrated H where the MLE is on the boundary, or the Δs have no value there")),
                    _ => self.qualify(&mut row, kind, (value, error), &failures),
                }
                let point = inputs.at.keys().cloned().zip(point.iter().copied()).collect();
                self.results.push(Record {
                    n: Some(n),
                    level,
                    parameter: is_named.then(|| interest.to_string()),
                    point,
                    ..row
                });
            }
        }
    }

    /// Widens a figure's error by the share of data sets with no answer, and says why it is null or inconclusive.
    fn qualify(&mut self, row: &mut Record, figure: Figure, (value, error): (f64, f64), failures: &Failures) {
        let scale = figure.scale(value);
        row.error = finite(error + failures.share * scale).filter(|_| row.value.is_some());
        let lacking = if value.is_infinite() {
            Some("gave some intervals with no end, so they have no mean length")
        } else {
            (value.is_nan() && !failures.outweigh(0.0)).then_some(
                "has a mean length or error that rests on the farthest tails, and may be infinite; use a larger n",
            )
        };
        if let Some(lacking) = lacking {
            row.reason = Some(format!("it {lacking}"));
            self.note(format!("`{}` {lacking}", row.candidate.as_deref().unwrap_or_default()));
        } else if failures.outweigh(error / scale) || value.is_nan() {
            (row.reason, self.status) = (Some(failures.to_string()), Status::Inconclusive);
        }
    }
}
