//! A validated derivation: the likelihood, the slopes and each candidate's Jacobian, which both layers start from.

mod candidate;
mod censor;
mod collinear;
mod complement;
mod conditional;
mod design;
mod draw;
mod equation;
mod factor;
mod frame;
mod interest;
mod jacobian;
mod laws;
mod outcomes;
mod quantiles;
mod reader;
mod sampler;
mod slopes;
mod space;
mod standard;
mod statistics;
mod system;
mod tail;
mod validate;
mod volume;

use std::sync::Arc;

pub use candidate::{Candidate, Kind};
pub use censor::Censor;
#[cfg(test)]
pub use complement::with_tails;
pub use conditional::Conditional;
pub use design::Design;
pub use draw::{Draw, Family};
pub use equation::Equation;
pub use frame::{Frame, Point, size_name};
pub use interest::Interest;
pub use jacobian::{Calibration, Centre, Form, Jacobian, Target, Terms, mle_name};
pub use outcomes::Outcomes;
pub use quantiles::Quantiles;
pub use sampler::{Generator, Sampler};
pub use statistics::hide_means;
pub use volume::Volume;

use crate::algebra::Domain;
use crate::error::{Error, Result, Source};
use crate::expr::{Expr, Name};
use crate::spec::Spec;
use censor::Limit;
use reader::Reader;
use space::MAX_POINTS;
use system::System;

const MAX_CANDIDATES: usize = 100;
const MAX_INTERESTS: usize = 100;
pub const MAX_SIZE: usize = 1_000_000;

/// What replaces the defaults of a derivation file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Values of the first parameter, in place of `study.at`.
    pub at: Vec<f64>,
    /// Names of constants, unknowns or later parameters, each with a number, an expression for one, or a
    /// list of those and of ranges, such as `1,2:4:0.5`.
    pub set: Vec<(String, String)>,
    /// Only these candidates.
    pub candidates: Vec<String>,
    /// Only these interests or parameters.
    pub interests: Vec<String>,
    /// Sample sizes, in place of `study.n`.
    pub sizes: Vec<usize>,
    /// Columns of values for the covariates with these names, in place of the file's. Other names are ignored.
    pub design: Vec<(String, Vec<f64>)>,
}

pub struct Model {
    pub source: Arc<Source>,
    pub title: String,
    pub frame: Frame,
    pub equation: Arc<Equation>,
    /// Each in terms of `mean` and `sd` of the columns.
    pub statistics: Vec<(Name, Expr)>,
    /// The ranges of the parameters, the constants, the columns and the statistics.
    pub domain: Domain,
    /// The file's own, and then every parameter.
    pub interests: Vec<Interest>,
    /// The indices of those asked for by name.
    asked: Vec<usize>,
    pub candidates: Vec<Candidate>,
    /// The candidates asked for by name.
    pub chosen: Vec<String>,
    pub sizes: Vec<usize>,
}

impl Model {
    pub fn new(source: Arc<Source>, settings: &Settings) -> Result<Self> {
        Self::read(source, settings, false)
    }

    /// For a data set whose covariates are the design of the `settings`. The study's points need not suit it.
    pub fn for_data(source: Arc<Source>, settings: &Settings) -> Result<Self> {
        Self::read(source, settings, true)
    }

    fn read(source: Arc<Source>, settings: &Settings, is_observed: bool) -> Result<Self> {
        let spec = Spec::parse(&source)?;
        let mut reader = Reader::new(&source);
        let mut frame = Frame::read(&spec, &mut reader, settings)?;
        validate::outline(&spec, &reader)?;
        if let Some(key) = spec.candidate.keys().nth(MAX_CANDIDATES) {
            return Err(reader
                .place(key)
                .error(format!("there are more candidates than the limit of {MAX_CANDIDATES}")));
        } else if let Some(key) = spec.interest.keys().nth(MAX_INTERESTS) {
            return Err(reader.place(key).error(format!("there are more interests than the limit of {MAX_INTERESTS}")));
        } else if settings.sizes.len().max(spec.study.n.len()) > MAX_POINTS {
            return Err(Error::new(format!("there are more points or sample sizes than the limit of {MAX_POINTS}")));
        }
        for key in spec.model.column_keys().collect::<indexmap::IndexSet<_>>() {
            reader.declare(key, "a column")?;
        }
        let statistic_names =
            spec.statistics.keys().map(|key| reader.declare(key, "a statistic")).collect::<Result<Vec<_>>>()?;
        let interest_names =
            spec.interest.keys().map(|key| reader.declare(key, "an interest")).collect::<Result<Vec<_>>>()?;
        frame.set_design(Design { is_observed, ..Design::read(&spec, &mut reader, &frame, settings)? });
        let limits = Limit::read_all(&spec.model, &mut reader, &frame)?;
        let system = System::read(&spec.model, reader.clone(), &frame, &frame.given_names(), limits)?;
        frame.free_covariates(&system);
        frame.confine_to(&system)?;
        let equation = Arc::new(Equation::new(system, &frame, false)?);
        validate::informative(&equation, &frame)?;
        let own = interest_names.into_iter().zip(spec.interest.values());
        let interests = own
            .map(|(name, formula)| Interest::read(name, formula, &reader, &frame))
            .chain((0..frame.parameters.len()).map(|index| Ok(Interest::of_parameter(&frame, index))))
            .collect::<Result<_>>()?;

        let title = spec.title.clone().unwrap_or_else(|| source.name.clone());
        let (domain, chosen) = (equation.domain.clone(), settings.candidates.clone());
        let mut model = Self {
            source,
            title,
            frame,
            equation,
            statistics: Vec::new(),
            domain,
            interests,
            asked: Vec::new(),
            candidates: Vec::new(),
            chosen,
            sizes: sizes(&spec, &reader, settings)?,
        };
        for (name, formula) in statistic_names.into_iter().zip(spec.statistics.values()) {
            let definition = model.in_means(&model.read_sample_expr(&reader, formula, &[])?);
            model.domain.insert(name, model.domain.range(&definition));
            model.statistics.push((name, definition));
        }
        for name in itertools::Itertools::unique(settings.interests.iter()) {
            let name = model.interest(name)?.name;
            model.asked.extend(model.interests.iter().position(|own| own.name == name));
        }
        model.candidates = candidate::read_all(&spec, &reader, &model)?;
        model.chosen.iter().try_for_each(|name| model.candidate(name).map(drop))?;
        Ok(model)
    }

    pub fn theta(&self) -> Name {
        self.frame.theta()
    }

    pub fn points(&self) -> &[Point] {
        &self.frame.points
    }

    /// The points of a model with one parameter.
    pub fn thetas(&self) -> Vec<f64> {
        self.points().iter().map(|point| point[0]).collect()
    }

    /// The equations for statistics that the file states.
    pub fn statistic_laws(&self) -> impl Iterator<Item = &Arc<Equation>> {
        self.candidates
            .iter()
            .filter_map(|candidate| Some(&candidate.terms()?.equation))
            .filter(|equation| equation.of_statistics)
    }
}

fn sizes(spec: &Spec, reader: &Reader, settings: &Settings) -> Result<Vec<usize>> {
    let check = |n: usize| {
        if (1..=MAX_SIZE).contains(&n) {
            Ok(n)
        } else {
            Err(Error::new(format!("n = {n} is outside the limits of 1 and {MAX_SIZE}")))
        }
    };
    let sizes: Vec<usize> = if settings.sizes.is_empty() {
        spec.study
            .n
            .iter()
            .map(|n| check(n.value).map_err(|error| error.at(&reader.place(n))))
            .collect::<Result<_>>()?
    } else {
        settings.sizes.iter().copied().map(check).collect::<Result<_>>()?
    };
    Ok(if sizes.is_empty() { vec![5, 20, 100] } else { itertools::Itertools::unique(sizes.into_iter()).collect() })
}
