//! One point and one sample size: draws data sets, and answers them for every candidate.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64;

use super::failure::{Cause, Examiner};
use crate::density::{Accuracy, Answers, Data, Engine, Lane, Likelihood, Plan, Reader};
use crate::error::{Error, Result};
use crate::expr::{Expr, Values};
use crate::format::significant;
use crate::methods::{Lineup, Methods, Recipe, Request, Several};
use crate::model::{Equation, Generator, Interest, Model, Sampler};
use crate::numeric::{LANES, Row, Tails};

/// Where every observation must be kept, 64 data sets of this size take about 50 MB a column.
const MAX_KEPT_SIZE: usize = 100_000;
/// Where floating-point numbers are more standard errors apart than this, rounding shows in the coverage.
const COARSEST: f64 = 0.02;

/// The candidates, and the equation from which their data are drawn.
#[derive(Clone)]
pub struct Contest<'a> {
    pub model: &'a Model,
    pub equation: &'a Equation,
    pub recipes: Vec<Recipe>,
    pub interests: Vec<&'a Interest>,
}

impl<'a> Contest<'a> {
    /// None if some recipe needs more than the equation's columns.
    pub fn on(model: &'a Model, equation: &'a Equation, recipes: &[Recipe]) -> Option<Self> {
        Some(Self {
            model,
            equation,
            recipes: recipes.iter().map(|recipe| recipe.in_columns_of(model, equation)).collect::<Option<_>>()?,
            interests: model.studied_interests(),
        })
    }

    pub fn on_raw_data(model: &'a Model, recipes: &[Recipe]) -> Self {
        Self::on(model, &model.equation, recipes).expect("every statistic is a function of the columns")
    }

    /// On sufficient statistics where those serve every recipe at these sizes, since they are far cheaper to draw.
    pub fn cheapest(model: &'a Model, recipes: &[Recipe], sizes: &[usize]) -> Self {
        let is_defined =
            |law: &&Arc<Equation>| sizes.iter().all(|n| law.check_at(&model.frame.values_with_size(*n)).is_ok());
        model
            .statistic_laws()
            .filter(is_defined)
            .find_map(|law| Self::on(model, law, recipes))
            .unwrap_or_else(|| Self::on_raw_data(model, recipes))
    }

    /// Puts each recipe with the first law of few enough statistics that serves it, and else with the raw data.
    /// Each contest comes with the indices of its recipes.
    pub fn by_route(model: &'a Model, recipes: &[Recipe]) -> Vec<(Self, Vec<usize>)> {
        let laws = model
            .statistic_laws()
            .filter(|law| law.is_integrable())
            .sorted_by_key(|law| law.draws.len().max(2))
            .chain([&model.equation])
            .unique_by(|law| Arc::as_ptr(law));
        let mut routes = laws
            .map(|equation| {
                (Self { model, equation, recipes: Vec::new(), interests: model.studied_interests() }, Vec::new())
            })
            .collect_vec();
        for (index, recipe) in recipes.iter().enumerate() {
            let mut served =
                routes.iter_mut().filter_map(|route| Some((recipe.in_columns_of(model, route.0.equation)?, route)));
            let (recipe, (contest, members)) = served.next().expect("the raw data serve every recipe");
            contest.recipes.push(recipe);
            members.push(index);
        }
        routes.into_iter().filter(|(_, members)| !members.is_empty()).collect()
    }

    /// On this interest alone.
    pub fn about(self, interest: &'a Interest) -> Self {
        Self { interests: vec![interest], ..self }
    }

    /// The observations in a data set.
    pub fn rows(&self, n: usize) -> usize {
        if self.equation.of_statistics { 1 } else { n }
    }

    pub fn known(&self, truth: &[f64], n: usize) -> Values {
        let frame = &self.model.frame;
        frame
            .values_with_size(n)
            .into_iter()
            .chain(frame.parameter_names().into_iter().zip(truth.iter().copied()))
            .collect()
    }
}

/// A stream of its own for each list of keys.
pub fn stream(keys: &[u64]) -> Generator {
    Generator::seed_from_u64(xxh3_64(&keys.iter().flat_map(|key| key.to_le_bytes()).collect_vec()))
}

#[derive(Clone)]
pub struct Cell {
    pub sampler: Sampler,
    reader: Reader,
    solver: Solver,
    data: Data<Row>,
    rows: usize,
    /// Where the answers stand for each recipe, and within it for each parameter.
    pub slots: Vec<usize>,
    /// The answers of the last run, by batch.
    pub answers: Vec<Answers>,
    blank: Answers,
    /// The features that hold the means of the extra terms, and those means in the last run, by batch.
    extras: Vec<usize>,
    pub means: Vec<Vec<Row>>,
    pub examiner: Arc<Examiner>,
    /// The spacing of floating-point numbers at θ0, in standard errors.
    pub resolution: f64,
    pub keeps_raw: bool,
}

#[derive(Clone)]
enum Solver {
    One { engine: Option<Box<Engine>>, methods: Option<Box<(Methods, Likelihood, Request)>> },
    Several(SeveralSolver),
}

impl Cell {
    /// `extras` are terms of one observation whose means are wanted beside the answers.
    pub fn new(
        contest: &Contest,
        truth: &[f64],
        n: usize,
        accuracy: Accuracy,
        levels: &[f64],
        extras: &[Expr],
    ) -> Result<Self> {
        let (Contest { model, equation, recipes, .. }, known, rows) =
            (contest, contest.known(truth, n), contest.rows(n));
        equation.check_at(&known)?;
        let mut sampler = Sampler::new(&equation.draws, &equation.generated, &[], &known);
        let mut generator = stream(&[truth[0].to_bits(), n as u64]);
        let typical = sampler.draw(&mut generator).outputs().map(|row| row.to_vec()).collect_vec();
        let mut plan = Plan::new(equation, &model.frame, n, rows, truth, &typical);
        let extras = extras.iter().map(|term| plan.feature(&term.mean())).collect();
        let limit = |keeps_raw: bool| match keeps_raw && rows > MAX_KEPT_SIZE {
            true => Err(Error::new(format!(
                "n = {n} is past the limit of {MAX_KEPT_SIZE} for simulating candidates that need every observation"
            ))),
            false => Ok(()),
        };
        let (mut densities, mut resolution, mut is_kept) = (None, 0.0, true);
        let (reader, solver, slots) = if truth.len() > 1 {
            limit(true)?;
            plan.keeps_raw = true;
            (
                plan.reader(),
                Solver::Several(SeveralSolver::new(contest, truth, levels)),
                (0..recipes.len() * truth.len()).collect(),
            )
        } else {
            let Lineup { mut likelihood, mut fiducial, methods, mut reader, slots, keeps_raw } =
                Lineup::new(plan, equation, &model.frame, recipes, false);
            limit(keeps_raw)?;
            let mut pilot = vec![Data::empty(); if rows <= 1000 { 4 } else { 1 }];
            pilot.iter_mut().for_each(|data| reader.draw(data, &mut sampler, &mut generator));
            likelihood.calibrate(&pilot[0]);
            (resolution, is_kept) = (likelihood.guess.resolution(), keeps_raw);
            if resolution > COARSEST {
                let (theta, truth) = (model.theta(), significant(truth[0], 15));
                return Err(Error::new(format!(
                    "at {theta} = {truth} and n = {n}, floating-point numbers are too far apart to resolve a standard error"
                ))
                .help("state the model for the distance from a value near that one"));
            }
            let count = recipes.iter().filter(|recipe| matches!(recipe, Recipe::Jacobian(_))).count();
            densities = fiducial.clone().map(|fiducial| (likelihood.clone(), fiducial, count));
            likelihood.scout(fiducial.as_mut(), &pilot[0]);
            let engine = fiducial.map(|fiducial| {
                Box::new(Engine::new(likelihood.clone(), fiducial, truth[0], accuracy, levels, &mut pilot))
            });
            let request = Request::of_many(truth[0], levels);
            let methods = methods.map(|methods| Box::new((methods.simulating(&request), likelihood, request)));
            (reader, Solver::One { engine, methods }, slots)
        };
        let blank = Answers::new(Vec::len(&slots), levels.len());
        let (log_density, columns) = (equation.log_density.clone(), equation.columns.clone());
        Ok(Self {
            resolution,
            keeps_raw: is_kept,
            examiner: Arc::new(Examiner { log_density, columns, known, reader: reader.clone(), densities, accuracy }),
            sampler,
            reader,
            solver,
            data: Data::empty(),
            rows,
            slots,
            answers: Vec::new(),
            blank,
            extras,
            means: Vec::new(),
        })
    }

    pub fn draw(&mut self, count: usize, generator: &mut Generator) {
        self.run(count, |_, data, reader, sampler| reader.draw(data, sampler, generator));
    }

    /// Why a slot has no answer for the data set with this index, of those that `draw` takes from the generator.
    pub fn cause(&self, slot: usize, index: usize, mut generator: Generator) -> Cause {
        let (mut sampler, mut raw) = (self.sampler.clone(), Vec::new());
        for _ in 0..=index / LANES {
            raw.clear();
            (0..self.rows)
                .for_each(|_| raw.extend(sampler.draw(&mut generator).outputs().map(|row| row[index % LANES])));
        }
        self.examiner.cause(slot, &raw)
    }

    /// Whether a data set of the last run has every part of a slot's answer.
    pub fn has_answer(&self, slot: usize, index: usize) -> bool {
        let answers = &self.answers[index / LANES];
        let levels = answers.quantiles.len() / answers.below.len();
        let mut parts = answers.quantiles[slot * levels..][..levels].iter().chain([&answers.below[slot]]);
        parts.all(|row| !row[index % LANES].is_nan())
    }

    /// Those of the first `count` that have not.
    pub fn unanswered(&self, slot: usize, count: usize) -> impl Iterator<Item = usize> {
        (0..count).filter(move |index| !self.has_answer(slot, *index))
    }

    /// The work for each observation, where one that is drawn by name and summed once counts 1.
    pub fn work(&self) -> f64 {
        let is_summed = self.examiner.densities.as_ref().is_none_or(|(likelihood, ..)| likelihood.value.is_separable());
        self.sampler.work() + if is_summed { 0.0 } else { 4.0 }
    }

    /// Answers data sets in which every observation has the columns that `observation` gives for the batch.
    pub fn answer(&mut self, count: usize, mut observation: impl FnMut(usize, &mut Sampler) -> Vec<Row>) {
        let rows = self.rows;
        self.run(count, |batch, data, reader, sampler| {
            *data = Row::read(reader, &observation(batch, sampler).repeat(rows))
        });
    }

    fn run(&mut self, count: usize, mut fill: impl FnMut(usize, &mut Data<Row>, &mut Reader, &mut Sampler)) {
        let batches = count.div_ceil(LANES);
        self.answers.resize(batches, self.blank.clone());
        self.means.clear();
        for batch in 0..batches {
            let (data, lanes) = (&mut self.data, (count - batch * LANES).min(LANES));
            fill(batch, data, &mut self.reader, &mut self.sampler);
            self.means.push(self.extras.iter().map(|feature| data.features[*feature]).collect());
            match &mut self.solver {
                Solver::Several(solver) => {
                    (0..lanes).for_each(|lane| solver.answer(&data.lane(lane).raw, &mut self.answers[batch], lane))
                }
                Solver::One { engine, methods } => {
                    engine.iter_mut().for_each(|engine| engine.push(data, lanes, batch, &mut self.answers));
                    if let Some((methods, likelihood, request)) = methods.as_deref_mut() {
                        methods.push(likelihood, data, lanes, request, &mut self.answers[batch]);
                    }
                }
            }
        }
        if let Solver::One { engine: Some(engine), .. } = &mut self.solver {
            engine.finish(&mut self.answers);
        }
    }
}

/// The answers by the columns' totals.
type ByTotals = HashMap<Vec<u64>, Vec<[Vec<f64>; 2]>>;

#[derive(Clone)]
struct SeveralSolver {
    methods: Vec<Several>,
    truth: Vec<Vec<f64>>,
    levels: Vec<f64>,
    /// Only for counts.
    known: Option<Arc<Mutex<ByTotals>>>,
    width: usize,
}

impl SeveralSolver {
    fn new(contest: &Contest, truth: &[f64], levels: &[f64]) -> Self {
        let method = |recipe: &Recipe| {
            if let Recipe::Method(method, side, _) = recipe {
                Several::new(contest.model, *method, *side).ok()
            } else {
                None
            }
        };
        Self {
            methods: contest.recipes.iter().filter_map(method).collect(),
            truth: truth.iter().map(|value| vec![*value]).collect(),
            levels: levels.to_vec(),
            known: contest.equation.totals_suffice().then(Arc::default),
            width: contest.equation.columns.len(),
        }
    }

    fn answer(&self, raw: &[f64], answers: &mut Answers, lane: usize) {
        let solve = |raw: &[f64]| {
            self.methods
                .iter()
                .flat_map(|method| method.marginals(raw, &self.truth, &self.levels, Accuracy::SIMULATION.smooth))
                .collect_vec()
        };
        let marginals = self.known.as_ref().map_or_else(
            || solve(raw),
            |known| {
                let (n, known) = (raw.len() / self.width, || known.lock().expect("no thread panics"));
                let totals = (0..self.width)
                    .map(|column| raw.iter().skip(column).step_by(self.width).sum::<f64>().round() as u64)
                    .collect_vec();
                let found = known().get(&totals).cloned();
                let marginals = found.unwrap_or_else(|| {
                    solve(&totals.iter().map(|total| *total as f64 / n as f64).collect_vec().repeat(n))
                });
                known().entry(totals).or_insert(marginals).clone()
            },
        );
        for (slot, [level, quantiles]) in marginals.into_iter().enumerate() {
            answers.set(slot, lane, Tails::of_level(level[0]), quantiles.into_iter());
        }
    }
}

impl Equation {
    /// Whether every column is a count whose total has the same kind of law, given the earlier totals.
    pub fn totals_suffice(&self) -> bool {
        let is_linear = |size: &Expr| self.columns.iter().all(|column| !size.diff(*column).has_any(&self.columns));
        let is_plain = |draw: &crate::model::Draw| {
            draw.is_discrete()
                && !draw.shapes[draw.shapes.len() - 1].has_any(&self.columns)
                && is_linear(&draw.shapes[0])
        };
        self.system.columns.iter().all(|column| column.draw.as_ref().is_some_and(is_plain))
    }
}
