//! One point and one sample size: draws data sets, and answers them for every candidate.

use std::sync::Arc;

use itertools::Itertools;
use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64;

use super::failure::Cause;
use crate::density::{Accuracy, Answers, Data, Lane, Reader};
use crate::error::{Error, Result};
use crate::expr::{Expr, Values};
use crate::inference::{Batch, Setting};
use crate::kernel::Program;
use crate::methods::Recipe;
use crate::model::{Equation, Generator, Interest, Model, Sampler};
use crate::numeric::{LANES, Row};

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

    /// The largest n that every recipe can be served at.
    pub fn largest_size(&self) -> usize {
        self.recipes.iter().map(Recipe::largest_size).min().unwrap_or(usize::MAX)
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

/// The same, with every coordinate of a point among the keys.
pub fn stream_at(before: &[u64], point: &[f64], after: &[u64]) -> Generator {
    stream(&[before, &point.iter().map(|value| value.to_bits()).collect_vec(), after].concat())
}

#[derive(Clone)]
pub struct Cell {
    pub sampler: Sampler,
    batch: Batch,
    data: Data<Row>,
    rows: usize,
    /// Where the answers stand for each recipe, and within it for each interest.
    pub slots: Vec<usize>,
    /// For each of those, the interest's true value.
    pub truths: Vec<f64>,
    /// The answers of the last run, by batch.
    pub answers: Vec<Answers>,
    /// The means of the extra terms in the last run, by batch.
    pub means: Vec<Vec<Row>>,
    /// From the columns to the log density at the true point.
    log_density: Program,
    /// The spacing of floating-point numbers at θ0, in standard errors, and any error of sampling.
    pub resolution: f64,
    pub keeps_raw: bool,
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
        let (Contest { model, equation, recipes, interests }, known) = (contest, contest.known(truth, n));
        equation.design.require()?;
        equation.check_at(&known)?;
        if let Some(obstacle) = recipes.iter().find_map(|recipe| recipe.size_obstacle(model, n)) {
            return Err(Error::new(obstacle));
        }
        let mut sampler = Sampler::of(equation, &known);
        let setting = Setting { model, equation, recipes, interests, truth, n, accuracy, levels, extras };
        let batch = Batch::new(setting, &mut sampler, &mut stream_at(&[], truth, &[n as u64]))?;
        Ok(Self {
            slots: batch.slots.clone(),
            truths: interests
                .iter()
                .map(|interest| interest.at(&model.frame, truth))
                .collect_vec()
                .repeat(recipes.len()),
            resolution: batch.resolution,
            keeps_raw: batch.keeps_raw,
            log_density: Program::of_names(&equation.columns, std::slice::from_ref(&equation.log_density), &known),
            rows: contest.rows(n),
            data: Data::empty(),
            answers: Vec::new(),
            means: Vec::new(),
            sampler,
            batch,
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
            (0..self.rows).for_each(|row| {
                raw.extend(sampler.draw_row(row, &mut generator).outputs().map(|own| own[index % LANES]))
            });
        }
        self.examine(slot, &raw)
    }

    /// The same for a data set that has the columns of each observation in turn.
    pub fn examine(&self, slot: usize, raw: &[f64]) -> Cause {
        let mut heights = Vec::new();
        f64::map(&mut self.log_density.machine(), raw, &mut heights);
        if raw.iter().any(|value| !value.is_finite()) {
            Cause::Overflow
        } else if heights.iter().any(|height| !height.is_finite()) {
            Cause::AtEnd
        } else {
            self.batch.fault(slot, raw).into()
        }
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
        self.sampler.work() + if self.batch.is_summed() { 0.0 } else { 4.0 }
    }

    /// The further work for each data set, in the same unit.
    pub fn overhead(&self) -> f64 {
        100.0 + self.batch.cost() / 25.0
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
        self.means.clear();
        for batch in 0..batches {
            fill(batch, &mut self.data, &mut self.batch.reader, &mut self.sampler);
            self.means.push(self.batch.extras.iter().map(|feature| self.data.features[*feature]).collect());
            self.batch.push(&mut self.data, (count - batch * LANES).min(LANES), batch);
        }
        self.batch.finish(batches, &mut self.answers);
    }
}
