//! Builds a report and its rows from a model.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Command, Formula, Inputs, Laws, Quantity, Record, Refusal, Report, SCHEMA, Status};
use crate::expr::Expr;
use crate::model::{Interest, Model, Point};

pub fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value + 0.0)
}

impl Record {
    pub(crate) fn new(quantity: Quantity, candidate: Option<&str>, theta: Option<f64>, value: f64) -> Self {
        let (candidate, value) = (candidate.map(String::from), finite(value));
        Self {
            quantity,
            candidate,
            theta,
            n: None,
            level: None,
            value,
            error: None,
            derived: None,
            verdict: None,
            could_hide: None,
            route: None,
            parameter: None,
            point: IndexMap::new(),
            name: None,
            solution: None,
            reason: None,
        }
    }

    /// A row with no value yet, on an interest at a point.
    pub(crate) fn at(
        quantity: Quantity,
        candidate: Option<&str>,
        model: &Model,
        interest: &Interest,
        point: &[f64],
    ) -> Self {
        Self {
            parameter: model.label(interest),
            point: model.frame.coordinates(point),
            ..Self::new(quantity, candidate, finite(interest.at(&model.frame, point)), f64::NAN)
        }
    }
}

/// Whose a formula is, and what it is about.
#[derive(Clone, Default)]
pub(crate) struct Topic {
    pub candidate: Option<String>,
    pub parameter: Option<String>,
    pub name: Option<String>,
}

impl Topic {
    pub fn of(candidate: &str, name: Option<&str>) -> Self {
        Self { candidate: Some(candidate.into()), parameter: None, name: name.map(String::from) }
    }
}

pub(crate) fn owner(candidate: Option<&str>) -> String {
    candidate.map_or("the model".into(), |name| format!("`{name}`"))
}

/// Longer formulas are evaluated but not written out.
pub(crate) const MAX_PRINTED: usize = 100_000;
/// A script may still have them, with a name for each part that recurs.
const MAX_IN_STEPS: usize = 300_000;

impl Report {
    pub(crate) fn new(command: Command, model: &Model) -> Self {
        let frame = &model.frame;
        let at = frame.parameters.iter().enumerate().map(|(index, own)| (own.name.to_string(), frame.values_of(index)));
        let points = if model.studies_every_parameter() { Vec::new() } else { frame.points.clone() };
        let truths = |own: &Interest| (own.name.to_string(), points.iter().map(|point| own.at(frame, point)).collect());
        let interests = model.studied_interests().into_iter().filter(|_| !points.is_empty()).map(truths).collect();
        let cells = frame.design.table.cells.iter().flat_map(|cell| cell.to_le_bytes()).collect_vec();
        let refusal =
            |(point, reason): &(Point, String)| Refusal { point: frame.coordinates(point), reason: reason.clone() };
        let inputs = Inputs {
            file: model.source.name.clone(),
            digest: format!("{:016x}", xxhash_rust::xxh3::xxh3_64(model.source.text.replace("\r\n", "\n").as_bytes())),
            design: (!cells.is_empty()).then(|| format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&cells))),
            set: frame.values.iter().map(|(name, value)| (name.to_string(), *value)).collect(),
            at: at.collect(),
            points,
            interests,
            refused: frame.refused.iter().filter(|_| command != Command::Fit).map(refusal).collect(),
            ..Inputs::default()
        };
        let omission = frame.omission().filter(|_| command != Command::Fit && !model.studies_every_parameter());
        Self {
            schema: SCHEMA,
            version: env!("CARGO_PKG_VERSION").into(),
            command,
            title: model.title.clone(),
            inputs,
            status: Status::Done,
            results: Vec::new(),
            formulas: Vec::new(),
            candidates: Vec::new(),
            comparisons: Vec::new(),
            notes: omission.into_iter().collect(),
            partial: None,
            symbols: None,
            long_formulas: Vec::new(),
            laws: Laws::new(model),
            design: frame.design.table.clone(),
            truths: frame.parameters.iter().map(|own| own.truth).collect(),
            definitions: model
                .interests
                .iter()
                .filter(|own| !own.is_parameter())
                .map(|own| (own.name, own.value.clone()))
                .collect(),
            positive: frame
                .parameters
                .iter()
                .flat_map(|own| [own.name, own.truth])
                .chain(frame.constant_names())
                .filter(|name| frame.domain.sign(&Expr::sym(*name)) == Some(1))
                .collect(),
        }
    }

    pub(crate) fn add_formula(&mut self, quantity: Quantity, topic: Topic, expr: &Expr) {
        let Topic { candidate, parameter, name } = topic;
        let (closed_form, tree) = (expr.is_closed_form(), Some(expr.clone()));
        let blank = Formula {
            candidate,
            quantity,
            parameter,
            name,
            numerator: None,
            denominator: None,
            point: IndexMap::new(),
            expr: String::new(),
            latex: String::new(),
            closed_form,
            tree,
        };
        if expr.size() <= MAX_PRINTED {
            return self.formulas.push(Formula { expr: expr.to_string(), latex: expr.to_latex(), ..blank });
        }
        let fits = expr.size_in_steps() <= MAX_IN_STEPS;
        self.note(format!(
            "{} of {} is too long to write out, so only its values are given{}",
            quantity.label(),
            owner(blank.candidate.as_deref()),
            if fits { "; the R and SymPy exports have it in steps" } else { "" }
        ));
        self.long_formulas.extend(fits.then_some(blank));
    }

    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
