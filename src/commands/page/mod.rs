//! `report`: everything that the page shows.

mod terms;

use itertools::Itertools;
pub(super) use terms::around;
pub use terms::{Contour, Graph};

use super::sweep::stage;
use super::{CheckOptions, Derivation, SimulateOptions, recipe, study_obstacle};
use crate::density::Accuracy;
use crate::error::{Error, Result};
use crate::evidence::{Cell, Contest, Measure};
use crate::methods::Recipe;
use crate::model::{Candidate, Point, Settings};
use crate::report::{Report, Status};
use crate::workers::enter;

/// The replicates in a cell with one parameter, and for a step-by-step model.
const REPLICATES: u64 = 200_000;
const STEPWISE_REPLICATES: u64 = 10_000;
/// With nuisance parameters, the replicates at all sizes together get about this much of [`Cell::work`].
const BUDGET: f64 = 2e9;

/// The contents of a report page.
pub struct Page {
    /// None if every candidate is a method.
    pub(crate) check: Option<Report>,
    /// At third order, the derived values with the n needed.
    pub(crate) ranking: Option<Report>,
    /// The study's point at which coverage is simulated, and through which the graphs run.
    pub(crate) point: Point,
    pub(crate) graphs: Vec<Graph>,
    /// Coverage against n, and against the level.
    pub(crate) coverage: Report,
    pub(crate) distribution: Report,
    pub(crate) contour: Option<Contour>,
    pub(crate) text: String,
}

impl Page {
    /// The outcome of its check.
    pub fn status(&self) -> Status {
        self.check.as_ref().map_or(Status::Done, |check| check.status)
    }
}

impl Derivation {
    /// Checks, simulates and tabulates, for [`Page::to_html`].
    pub fn page(&self, options: &CheckOptions) -> Result<Page> {
        enter(|| self.contents(options))
    }

    fn contents(&self, options: &CheckOptions) -> Result<Page> {
        let model = &self.model;
        if !self.sweep.is_empty() {
            return Err(Error::new("`report` takes one value of each constant").help("to sweep one, use `check`"));
        }
        model.frame.design.require()?;
        self.check_methods()?;
        let served = model.select(&mut Vec::new(), |candidate| study_obstacle(&self.theory(), candidate))?;
        let jacobians = served
            .iter()
            .filter(|candidate| candidate.jacobian().is_some())
            .map(|candidate| candidate.name.clone())
            .collect_vec();
        let checked = (!jacobians.is_empty())
            .then(|| self.with(Settings { candidates: jacobians, ..self.settings.clone() }))
            .transpose()?;
        let check = checked
            .as_ref()
            .map(|checked| checked.check(&CheckOptions { progress: &stage(options.progress, 0, 3), ..*options }))
            .transpose()?;
        let ranking = checked.filter(|_| options.order == 3).map(|checked| checked.derive(3)).transpose()?;

        let refused = check.iter().flat_map(|check| &check.inputs.refused);
        let frame = model.frame.without(&refused.map(|own| own.point.values().copied().collect()).collect_vec(), "");
        let point = frame.points[frame.points.len() / 2].clone();
        let mut there = Settings { at: point[..1].to_vec(), ..self.settings.clone() };
        for (name, value) in model.frame.parameter_names().iter().zip(&point).skip(1) {
            there.set.retain(|(other, _)| other != name);
            there.set.push((name.to_string(), format!("{value:e}")));
        }
        let (sizes, reps) = self.with(there.clone())?.effort(&served)?;
        let simulate = |index: usize, sizes: Vec<usize>, levels: Vec<f64>, measure: Vec<Measure>| {
            let own = SimulateOptions {
                levels,
                measure,
                reps,
                seed: options.seed,
                progress: &stage(options.progress, index, 3),
                ..SimulateOptions::default()
            };
            self.with(Settings { sizes, ..there.clone() })?.simulate(&own)
        };
        let coverage = simulate(1, sizes.clone(), vec![0.05, 0.95], vec![Measure::Coverage, Measure::Length])?;
        let distribution = simulate(
            2,
            sizes.into_iter().step_by(2).take(2).collect(),
            (1..100).map(|step| f64::from(step) / 100.0).collect(),
            vec![Measure::Coverage],
        )?;

        let graphs = check.as_ref().map_or(Vec::new(), |check| terms::graphs(&frame, check, &point));
        let contour = check.as_ref().and_then(|check| terms::contour(&frame, check, &point));
        Ok(Page { check, ranking, point, graphs, coverage, distribution, contour, text: model.source.text.clone() })
    }

    /// The sample sizes to simulate at, and as many replicates as are affordable there.
    fn effort(&self, served: &[&Candidate]) -> Result<(Vec<usize>, u64)> {
        let (model, point, theory) = (&self.model, &self.model.points()[0], self.theory());
        // The formulas are for whole turns of the design.
        let turn = model.frame.design.table.height();
        let doublings = |least: usize| {
            let least = least.next_multiple_of(turn);
            match model.equation.is_discrete() {
                true => model.sizes.iter().copied().sorted().collect_vec(),
                false => (0..5).map(|count| least << count).filter(|n| *n <= least.max(128)).collect(),
            }
        };
        if !model.frame.is_several() || model.studies_every_parameter() {
            let reps = if model.frame.is_several() { STEPWISE_REPLICATES } else { REPLICATES };
            return Ok((doublings(8), (reps / turn.div_ceil(128) as u64).max(1_000)));
        }
        let recipes: Vec<_> =
            served.iter().map(|candidate| recipe(&theory, model.candidate(&candidate.name)?)).try_collect()?;
        // A volume is interpolated only under a narrow density, so at a small n it costs far more than is foreseen.
        let has_volume = recipes.iter().any(|own| own.target().is_some_and(|target| target.volume.is_some()));
        let largest = recipes.iter().map(Recipe::largest_size).min().unwrap_or(usize::MAX);
        let least = if has_volume && largest >= 128 { 32 } else { (point.len() + 3).next_power_of_two().max(8) };
        let mut sizes = doublings(least);
        sizes.truncate(sizes.partition_point(|n| *n <= largest).max(1));
        let contest = Contest::cheapest(model, &recipes, &sizes);
        let work = |n: &usize| {
            let cell = Cell::new(&contest, point, *n, Accuracy::SIMULATION, &[], &[])?;
            Ok(cell.work() * contest.rows(*n) as f64 + cell.overhead())
        };
        let affordable = BUDGET / sizes.iter().map(work).sum::<Result<f64>>()?;
        let round = [50_000, 20_000, 10_000, 5_000, 2_000];
        Ok((sizes, round.into_iter().find(|reps| *reps as f64 <= affordable).unwrap_or(1_000)))
    }
}
