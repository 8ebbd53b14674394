//! Runs a command at each combination of the swept constants, and around the points that have no answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use itertools::{Either, Itertools};
use rayon::prelude::*;

use super::Derivation;
use crate::error::{Error, Result, Source};
use crate::evidence::Progress;
use crate::expr::Expr;
use crate::model::{Model, Settings};
use crate::report::{Coordinates, INTERRUPTED, Refusal, Report};
use crate::spec::Spec;
use crate::spec::values::{is_list, value_of, values_set};
use crate::workers::{stop_if_interrupted, unless_interrupted};

const MAX_COMBINATIONS: usize = 1000;
const MAX_POINTS: usize = 10_000;

/// The constants and unknowns that are given lists. A parameter's values are points of one model, but each
/// combination of these is a model of its own.
#[derive(Default)]
pub(super) struct Sweep(Vec<(String, Vec<Expr>)>);

impl Sweep {
    pub fn of(source: &Arc<Source>, settings: &Settings) -> Result<Self> {
        if let Some(name) = settings.set.iter().map(|(name, _)| name).duplicates().next() {
            return Err(Error::new(format!("`{name}` is set twice")).help("give all its values in one list"));
        }
        let mut lists = settings.set.iter().filter(|(_, text)| is_list(text)).collect_vec();
        if !lists.is_empty() {
            let spec = Spec::parse(source)?;
            lists.retain(|(name, _)| spec.parameter.keys().all(|key| key.value != *name));
        }
        let read = |(name, text): &(String, String)| Ok((name.clone(), values_set(name, text)?));
        let sweep = Self(lists.into_iter().map(read).collect::<Result<_>>()?);
        sweep.check_size(1, MAX_COMBINATIONS, "combinations of constants").map(|()| sweep)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check_size(&self, each: usize, limit: usize, what: &str) -> Result<()> {
        let size = self.0.iter().map(|(_, values)| values.len()).fold(each, usize::saturating_mul);
        let error = || Error::new(format!("there are {size} {what}, and the limit is {limit}"));
        if size > limit { Err(error().help("use larger steps, or split the run")) } else { Ok(()) }
    }

    /// The last name runs fastest.
    fn combinations(&self) -> Vec<Combination<'_>> {
        let lists = self.0.iter().map(|(name, values)| values.iter().map(move |value| (name, value)));
        lists.multi_cartesian_product().map(Combination).collect()
    }

    pub fn first_model(&self, source: &Arc<Source>, settings: &Settings) -> Result<Model> {
        let mut models = self.combinations().into_iter().map(|own| Model::new(source.clone(), &own.put_into(settings)));
        let model = models.next().expect("no list is empty").or_else(|error| models.flatten().next().ok_or(error))?;
        if let Some((point, reason)) = model.frame.refused.first().filter(|_| pairs_its_lists(&model)) {
            return Err(Error::new(format!("at {}, {reason}", model.frame.describe(point))));
        }
        self.check_size(model.points().len(), MAX_POINTS, "points")?;
        Ok(model)
    }
}

/// Then no value can be left out without changing the other points.
fn pairs_its_lists(model: &Model) -> bool {
    model.frame.is_several() && model.studies_every_parameter()
}

/// A value for each swept name.
struct Combination<'a>(Vec<(&'a String, &'a Expr)>);

impl Combination<'_> {
    fn put_into(&self, settings: &Settings) -> Settings {
        let mut own = settings.clone();
        own.set.retain(|(name, _)| self.0.iter().all(|(swept, _)| *swept != name));
        own.set.extend(self.0.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        own
    }

    fn point(&self) -> Coordinates {
        self.0.iter().map(|(name, value)| (name.to_string(), value_of(value))).collect()
    }
}

/// What a command gave at one combination.
pub(super) struct Part<T> {
    pub point: Coordinates,
    /// The derivation that gave it, unless that is the whole one.
    pub derivation: Option<Derivation>,
    pub answer: T,
}

/// There is at least one part.
pub(super) struct Swept<T> {
    pub parts: Vec<Part<T>>,
    pub refused: Vec<Refusal>,
    sweep: indexmap::IndexMap<String, Vec<f64>>,
}

impl<T> Swept<T> {
    /// One report for all the parts, with no rows yet for the points that were refused.
    pub fn join(&self, report: impl Fn(&T) -> Report) -> Report {
        let parts = self.parts.iter().map(|part| (part.point.clone(), report(&part.answer))).collect();
        Report::joined(&self.sweep, parts, &self.refused)
    }
}

impl Swept<Report> {
    pub fn report(self) -> Report {
        let parts = self.parts.into_iter().map(|part| (part.point, part.answer)).collect();
        Report::joined(&self.sweep, parts, &self.refused).finished()
    }
}

/// Tells the progress of one of several equal stages as that of the whole.
pub(super) fn stage(progress: Progress, index: usize, count: usize) -> impl Fn(u64, u64) + Sync {
    move |done, total| progress(index as u64 * total + done, count as u64 * total)
}

impl Derivation {
    /// For work that has one thread's worth to do.
    pub(super) fn each_at_once<T: Send>(
        &self,
        progress: Progress,
        work: impl Fn(&Self) -> Result<T> + Sync,
    ) -> Result<Swept<T>> {
        let (combinations, done) = (self.sweep.combinations(), AtomicU64::new(0));
        let count = combinations.len() as u64;
        let part = |combination| {
            let part = self.part(combination, &work);
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, count);
            part
        };
        self.gather(combinations.into_par_iter().map(part).collect())
    }

    /// For work that uses all the threads itself.
    pub(super) fn each_in_turn<T>(
        &self,
        progress: Progress,
        work: impl Fn(&Self, Progress) -> Result<T>,
    ) -> Result<Swept<T>> {
        let combinations = self.sweep.combinations();
        let count = combinations.len();
        let part =
            |(index, combination)| self.part(combination, |own: &Self| work(own, &stage(progress, index, count)));
        self.gather(combinations.into_iter().enumerate().map(part).collect())
    }

    fn part<T>(&self, combination: Combination, work: impl Fn(&Self) -> Result<T>) -> Result<Part<T>> {
        let attempts = || {
            let mut derivation =
                (!self.sweep.is_empty()).then(|| self.with(combination.put_into(&self.settings))).transpose()?;
            loop {
                let own = derivation.as_ref().unwrap_or(self);
                match work(own) {
                    Ok(answer) => return Ok(Part { point: combination.point(), derivation, answer }),
                    Err(error) => derivation = Some(own.without_points_of(error)?),
                }
            }
        };
        unless_interrupted(attempts).unwrap_or_else(|| Err(Error::new(INTERRUPTED)))
    }

    /// The same error, unless it is about some points and spares others.
    fn without_points_of(&self, error: Error) -> Result<Self> {
        let (model, frame) = (&self.model, &self.model.frame);
        let count = frame.points.iter().filter(|point| error.points.contains(point)).count();
        if count == 0 || count == frame.points.len() || pairs_its_lists(model) {
            return Err(error);
        }
        let cause = error.clone().without_flags();
        let short = cause.message().strip_suffix(&format!("at {}", frame.describe(&error.points[0])));
        let reason = short.map_or(cause.message().into(), |short| format!("{short}there"));
        let mut narrowed = self.with(self.settings.clone())?;
        narrowed.model.frame = frame.without(&error.points, &reason);
        Ok(narrowed)
    }

    /// It is an error if no combination has an answer.
    fn gather<T>(&self, outcomes: Vec<Result<Part<T>>>) -> Result<Swept<T>> {
        if let [Err(first), ..] = &outcomes[..]
            && outcomes.iter().all(Result::is_err)
        {
            stop_if_interrupted();
            return Err(first.clone());
        }
        let part = |(outcome, combination): (Result<_>, Combination)| match outcome {
            Ok(part) => Either::Left(part),
            Err(error) => {
                Either::Right(Refusal { point: combination.point(), reason: error.without_flags().message().into() })
            }
        };
        let (parts, refused) = outcomes.into_iter().zip(self.sweep.combinations()).partition_map(part);
        let sweep = self.sweep.0.iter().map(|(name, values)| (name.clone(), values.iter().map(value_of).collect()));
        Ok(Swept { parts, refused, sweep: sweep.collect() })
    }
}
