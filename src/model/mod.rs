//! A validated derivation: the likelihood, the slopes and each candidate's Jacobian, which both layers start from.

mod candidate;
mod conditional;
mod equation;
mod factor;
mod frame;
mod jacobian;
mod law;
mod outcomes;
mod reader;
mod sampler;
mod standard;
mod statistics;
mod system;
mod validate;

use std::sync::Arc;

pub use candidate::{Candidate, Kind};
pub use conditional::Conditional;
pub use equation::Equation;
pub use frame::{Frame, size_name};
pub use jacobian::{Centre, Form, Jacobian, Target, Terms, mle_name};
pub use law::{Draw, Family};
pub use outcomes::Outcomes;
pub use sampler::{Generator, Sampler};
pub use statistics::hide_means;

use crate::algebra::Domain;
use crate::error::{Error, Result, Source};
use crate::expr::{Expr, Name};
use crate::spec::Spec;
use reader::Reader;
use system::System;

const MAX_CANDIDATES: usize = 100;
const MAX_POINTS: usize = 1000;
pub const MAX_SIZE: usize = 1_000_000;

/// What replaces the defaults of a derivation file.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Values of the parameter, in place of `study.at`.
    pub at: Vec<f64>,
    /// Names of constants or unknowns, each with a number or an expression for one.
    pub set: Vec<(String, String)>,
    /// Only these candidates.
    pub candidates: Vec<String>,
    /// Sample sizes, in place of `study.n`.
    pub sizes: Vec<usize>,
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
    pub candidates: Vec<Candidate>,
    /// The candidates asked for by name.
    pub chosen: Vec<String>,
    pub sizes: Vec<usize>,
}

impl Model {
    pub fn new(source: Arc<Source>, settings: &Settings) -> Result<Self> {
        let spec = Spec::parse(&source)?;
        let mut reader = Reader::new(&source);
        let frame = Frame::read(&spec, &mut reader, settings)?;
        validate::outline(&spec, &reader)?;
        if let Some(key) = spec.candidate.keys().nth(MAX_CANDIDATES) {
            return Err(reader
                .place(key)
                .error(format!("there are more candidates than the limit of {MAX_CANDIDATES}")));
        } else if frame.parameters[0].points.len().max(settings.sizes.len()).max(spec.study.n.len()) > MAX_POINTS {
            return Err(Error::new(format!("there are more points or sample sizes than the limit of {MAX_POINTS}")));
        }
        for key in spec.model.column_keys().collect::<indexmap::IndexSet<_>>() {
            reader.declare(key, "a column")?;
        }
        let statistic_names =
            spec.statistics.keys().map(|key| reader.declare(key, "a statistic")).collect::<Result<Vec<_>>>()?;
        let system = System::read(&spec.model, reader.clone(), &frame, &frame.constant_names())?;
        let equation = Arc::new(Equation::new(system, &frame, false)?);
        validate::informative(&equation, &frame)?;

        let title = spec.title.clone().unwrap_or_else(|| source.name.clone());
        let (domain, chosen) = (equation.domain.clone(), settings.candidates.clone());
        let mut model = Self {
            source,
            title,
            frame,
            equation,
            statistics: Vec::new(),
            domain,
            candidates: Vec::new(),
            chosen,
            sizes: sizes(&spec, &reader, settings)?,
        };
        for (name, formula) in statistic_names.into_iter().zip(spec.statistics.values()) {
            let definition = model.in_means(&model.read_sample_expr(&reader, formula, &[])?);
            model.domain.insert(name, model.domain.range(&definition));
            model.statistics.push((name, definition));
        }
        model.candidates = candidate::read_all(&spec, &reader, &model)?;
        model.chosen.iter().try_for_each(|name| model.candidate(name).map(drop))?;
        Ok(model)
    }

    pub fn theta(&self) -> Name {
        self.frame.theta()
    }

    pub fn points(&self) -> Vec<f64> {
        self.frame.parameters[0].points_or_default()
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
