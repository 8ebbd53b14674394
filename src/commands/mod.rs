//! The commands, as methods of a [`Derivation`].

mod against;
mod cache;
mod check;
mod derive;
mod describe;
mod design;
mod finer;
mod fit;
mod page;
mod shards;
mod simulate;
mod solve;
mod sweep;
mod values;

use std::sync::Arc;

pub use check::CheckOptions;
pub use fit::{Curve, FitOptions, Sample};
pub use page::{Contour, Graph, Page};
pub(crate) use shards::with_folders_listed;
pub use shards::{merge, read_report};
pub use simulate::SimulateOptions;

use crate::error::{Error, Result, Source};
use crate::methods::{self, Recipe};
use crate::model::{Candidate, Kind, Model, Settings, Target};
use crate::spec::{Method, read_derivation};
use crate::theory::Theory;
use crate::workers::enter;
use cache::{Cache, Recent};
use sweep::Sweep;

pub const DEFAULT_SEED: u64 = 1;
pub const DEFAULT_LEVELS: [f64; 5] = [0.025, 0.05, 0.5, 0.95, 0.975];

/// A validated derivation file: a model and its candidates.
///
/// It keeps what it has derived, so a later command at the same points and constants starts from there.
pub struct Derivation {
    /// In a sweep over constants, at the first of their values that the file allows.
    pub(crate) model: Model,
    settings: Settings,
    sweep: Sweep,
    cache: Arc<Cache>,
    variants: Recent<Settings, Arc<Self>, 8>,
}

impl Derivation {
    /// Reads a file, or the built-in of that name.
    pub fn open(name: &str, settings: &Settings) -> Result<Self> {
        enter(|| Self::new(read_derivation(name)?, settings.clone(), Arc::default()))
    }

    /// Reads a derivation from its text. The `name` is used in messages.
    pub fn from_text(name: &str, text: &str, settings: &Settings) -> Result<Self> {
        let source = Arc::new(Source { name: name.into(), text: text.into() });
        enter(|| Self::new(source, settings.clone(), Arc::default()))
    }

    /// The same file under other settings. The two share what they derive, and the last few are kept.
    pub fn with_settings(self: &Arc<Self>, settings: Settings) -> Result<Arc<Self>> {
        if settings == self.settings {
            return Ok(self.clone());
        }
        let made = || enter(|| self.with(settings.clone())).map(Arc::new);
        let variant = self.variants.take(&settings).map_or_else(made, Ok)?;
        self.variants.put(settings, variant.clone());
        Ok(variant)
    }

    /// The file's title, or else its name.
    pub fn title(&self) -> &str {
        &self.model.title
    }

    /// The file's text.
    pub fn text(&self) -> &str {
        &self.model.source.text
    }

    /// Whether a constant or an unknown is given a list of values.
    pub fn is_swept(&self) -> bool {
        !self.sweep.is_empty()
    }

    fn new(source: Arc<Source>, settings: Settings, cache: Arc<Cache>) -> Result<Self> {
        let sweep = Sweep::of(&source, &settings)?;
        let model = sweep.first_model(&source, &settings)?;
        Ok(Self { model, settings, sweep, cache, variants: Recent::default() })
    }

    /// For a model that shares nothing with any other.
    fn of_model(model: Model, settings: Settings) -> Self {
        Self { model, settings, sweep: Sweep::default(), cache: Arc::default(), variants: Recent::default() }
    }

    fn with(&self, settings: Settings) -> Result<Self> {
        Self::new(self.model.source.clone(), settings, self.cache.clone())
    }

    /// Why the numeric layer cannot serve a candidate, if so.
    fn obstacle(&self, candidate: &Candidate) -> Option<String> {
        match &candidate.kind {
            Kind::Jacobian(_) => candidate.lacks_values(),
            Kind::Method(method, side) => methods::obstacle(&self.model, *method, *side),
        }
    }

    /// A method that does not apply is a fault of the file, not something to skip.
    fn check_methods(&self) -> Result<()> {
        let chosen = self
            .model
            .candidates
            .iter()
            .filter(|candidate| self.model.chosen.is_empty() || self.model.chosen.contains(&candidate.name));
        let mut faults = chosen
            .filter(|candidate| candidate.jacobian().is_none())
            .filter_map(|candidate| Some((candidate, self.obstacle(candidate)?)));
        faults.next().map_or(Ok(()), |(candidate, reason)| {
            Err(candidate.place.error(format!("`{}` does not apply to this model: {reason}", candidate.name)))
        })
    }
}

/// Why a study cannot serve a candidate, if so.
fn study_obstacle(theory: &Theory, candidate: &Candidate) -> Option<String> {
    candidate.lacks_values().or_else(|| theory.calibration_obstacle(candidate))
}

/// The candidate as a study takes it.
pub(crate) fn recipe(theory: &Theory, candidate: &Candidate) -> Result<Recipe> {
    let mut recipe = uncalibrated_recipe(theory, candidate)?;
    if let (Recipe::Jacobian(target), true) = (&mut recipe, candidate.is_calibrated()) {
        let interests = theory.model.studied_interests().into_iter();
        target.calibrations = interests.map(|own| theory.calibration(candidate, own)).collect::<Result<_>>()?;
    }
    Ok(recipe)
}

fn uncalibrated_recipe(theory: &Theory, candidate: &Candidate) -> Result<Recipe> {
    let model = theory.model;
    Ok(match candidate.kind {
        Kind::Jacobian(_) => {
            Recipe::Jacobian(Target { needs_rank: candidate.terms().is_some(), ..theory.target(candidate)? })
        }
        // In a location family, p* is the exact fiducial distribution.
        Kind::Method(Method::Pstar, _) if let Some(jacobian) = theory.group_jacobian() => {
            Recipe::Jacobian(jacobian.into())
        }
        Kind::Method(Method::Expansion, side) => Recipe::Method(
            Method::Expansion,
            side,
            model.frame.settle(&theory.fisher_information()).log_diff(model.theta()).apart_from_data(),
        ),
        Kind::Method(method, side) => Recipe::Method(method, side, 0.into()),
    })
}

#[cfg(test)]
pub(crate) fn recipes(model: &Model) -> Vec<Recipe> {
    let theory = Theory::new(model);
    model.chosen.iter().map(|name| recipe(&theory, model.candidate(name).unwrap()).unwrap()).collect()
}

fn names(candidates: &[&Candidate]) -> Vec<String> {
    candidates.iter().map(|candidate| candidate.name.clone()).collect()
}

fn check_order(order: usize) -> Result<()> {
    if (2..=3).contains(&order) { Ok(()) } else { Err(Error::new(format!("--order must be 2 or 3, not {order}"))) }
}

/// In order, each once.
fn checked_levels(levels: &[f64]) -> Result<Vec<f64>> {
    match levels.iter().find(|level| !(1e-13..=1.0 - 1e-13).contains(*level)) {
        Some(level) if 0.0 < *level && *level < 1.0 => {
            Err(Error::new(format!("the level {level} is too near 0 or 1")).help("keep it 1e-13 away from both"))
        }
        Some(level) => Err(Error::new(format!("the level {level} is not between 0 and 1")).help("write 95% as 0.95")),
        None if levels.is_empty() || levels.len() > 200 => Err(Error::new("there must be from 1 to 200 levels")),
        None => {
            Ok(itertools::Itertools::dedup(itertools::Itertools::sorted_by(levels.iter().copied(), f64::total_cmp))
                .collect())
        }
    }
}
