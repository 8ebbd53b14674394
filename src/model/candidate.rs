//! The candidates of a file: inheritance resolved, keys checked, and each made a Jacobian or a method.

use std::sync::Arc;

use itertools::Itertools;

use super::frame::inside;
use super::jacobian::{Jacobian, Terms};
use super::reader::Reader;
use super::system::System;
use super::{Equation, Form, Model, size_name, validate};
use crate::error::{Error, Place, Result, quoted, suggestion};
use crate::expr::{Expr, Func, Name, Rows};
use crate::numeric::Interval;
use crate::spec::{At, Block, Formula, Method, Side, Spec, Table};

pub struct Candidate {
    pub name: String,
    pub place: Place,
    pub kind: Kind,
    /// The unknowns that have no value, with their ranges.
    pub unknowns: Vec<(Name, Interval)>,
    /// The user's own Δ1 and Δ2.
    pub expected: [Option<Expr>; 2],
}

pub enum Kind {
    Jacobian(Jacobian),
    Method(Method, Side),
}

impl Candidate {
    pub fn jacobian(&self) -> Option<&Jacobian> {
        if let Kind::Jacobian(jacobian) = &self.kind { Some(jacobian) } else { None }
    }

    pub fn terms(&self) -> Option<&Terms> {
        if let Form::Terms(terms) = &self.jacobian()?.form { Some(terms) } else { None }
    }

    pub fn is_calibrated(&self) -> bool {
        self.jacobian().is_some_and(|jacobian| jacobian.is_calibrated)
    }

    /// Why no number can be had for it, if so.
    pub fn lacks_values(&self) -> Option<String> {
        (!self.unknowns.is_empty()).then(|| {
            format!(
                "it has the unknown {}; find it with `solve`, or set its value",
                quoted(self.unknowns.iter().map(|(name, _)| name))
            )
        })
    }
}

impl Model {
    pub fn candidate(&self, name: &str) -> Result<&Candidate> {
        let names = || self.candidates.iter().map(|candidate| candidate.name.as_str());
        let found = self.candidates.iter().find(|candidate| candidate.name == name);
        found.ok_or_else(|| {
            Error::new(format!("{} has no candidate `{name}`", self.source.name)).help(suggestion(name, names()))
        })
    }

    /// The candidates that a command serves, with a note for each that it skips. To ask for one of those by name is an error.
    pub fn select(
        &self,
        notes: &mut Vec<String>,
        mut obstacle: impl FnMut(&Candidate) -> Option<String>,
    ) -> Result<Vec<&Candidate>> {
        let (mut served, mut last) = (Vec::new(), None);
        for candidate in
            self.candidates.iter().filter(|candidate| self.chosen.is_empty() || self.chosen.contains(&candidate.name))
        {
            let Some(reason) = obstacle(candidate) else {
                served.push(candidate);
                continue;
            };
            notes.push(format!("`{}` is skipped: {reason}", candidate.name));
            last = Some(candidate.place.error(format!("`{}` cannot be used here: {reason}", candidate.name)));
            if !self.chosen.is_empty() {
                served.clear();
                break;
            }
        }
        last.filter(|_| served.is_empty()).map_or(Ok(served), Err)
    }
}

pub fn read_all(spec: &Spec, reader: &Reader, model: &Model) -> Result<Vec<Candidate>> {
    let mut equations: Vec<(Vec<usize>, Arc<Equation>)> = Vec::new();
    let read = |key: &At<String>| {
        let block = inherited(spec, reader, key, &mut Vec::new())?;
        check_keys(&block, reader)?;
        // Candidates that inherit an equation whole share it.
        let tables = [&block.noise, &block.data, &block.law, &block.density];
        let identity: Vec<usize> = tables
            .into_iter()
            .flat_map(Table::values)
            .map(|at| at.span.start)
            .chain(block.support.values().map(|at| at.span.start))
            .collect();
        if block.has_equation() && equations.iter().all(|(known, _)| *known != identity) {
            equations.push((identity.clone(), Arc::new(read_equation(&block, reader, model, key)?)));
        }
        let equation =
            equations.iter().find(|(known, _)| *known == identity).map_or(&model.equation, |(_, equation)| equation);
        read_one(key, [&spec.candidate[key], &block], reader.clone(), model, equation)
    };
    spec.candidate.keys().map(read).collect()
}

/// `own` has the candidate's own keys, and `block` the inherited ones too.
fn read_one(
    key: &At<String>,
    [own, block]: [&Block; 2],
    mut reader: Reader,
    model: &Model,
    equation: &Arc<Equation>,
) -> Result<Candidate> {
    let (frame, place) = (&model.frame, reader.place(key));
    let mut unknowns = Vec::new();
    for (key, ends) in &block.unknown {
        let (name, range) = (reader.declare(key, "an unknown")?, reader.range(ends, &frame.values)?);
        frame.values.get(&name).map_or(Ok(()), |value| inside(name, *value, range, Some(reader.place(key))))?;
        unknowns.push((name, range));
    }
    let allowed: Vec<Name> = frame
        .parameter_names()
        .into_iter()
        .chain(frame.constant_names())
        .chain(unknowns.iter().map(|(name, _)| *name))
        .collect();
    let [first, second] = [&block.expect.delta1, &block.expect.delta2]
        .map(|formula| formula.as_ref().map(|formula| read_expected(formula, &reader, model, &allowed)).transpose());
    let kind = match &block.method {
        Some(method) => Kind::Method(method.value, block.side.as_ref().map(|side| side.value).unwrap_or_default()),
        None if equation.is_discrete() && block.prior.is_none() => {
            return Err(place
                .error("a discrete law has no Jacobian")
                .help("give a `prior`, such as \"jeffreys\", or method = \"fisher\", \"root\" or \"wald\""));
        }
        None => Kind::Jacobian(Jacobian::read(block, &reader, model, equation, &unknowns, &place)?),
    };
    let is_used = |name: Name| matches!(&kind, Kind::Jacobian(jacobian) if jacobian.has(name));
    if let Some(unused) = own.unknown.keys().find(|key| !is_used(Name::from(key))) {
        return Err(reader
            .place(unused)
            .error(format!("the unknown `{}` has no effect on the Jacobian", unused.value))
            .help("use it in a `transform`, a `weight`, a `jacobian` or a `prior`"));
    }
    unknowns.retain(|(name, _)| is_used(*name) && !frame.values.contains_key(name));
    Ok(Candidate { name: key.value.clone(), place, kind, unknowns, expected: [first?, second?] })
}

/// The fixed covariates may stand inside `mean`, which is then the average over the design.
fn read_expected(formula: &At<Formula>, reader: &Reader, model: &Model, allowed: &[Name]) -> Result<Expr> {
    let design = &model.frame.design;
    if design.is_empty() {
        return reader.pointwise(formula, allowed);
    }
    let expr = reader.expr(formula, &[allowed, &design.names].concat())?;
    let has_sd = !expr.arguments_of(&[Func::Sd]).is_empty();
    let averaged = expr.over_design(&[Rows::new(design.table.clone())]);
    let (message, help): (String, String) = match design.names.iter().find(|name| averaged.has(**name)) {
        _ if has_sd => ("`sd` cannot be used here".into(), "write it with `mean`".into()),
        Some(name) if design.table.names.contains(name) => (
            format!("the covariate `{name}` stands outside `mean`"),
            format!("write mean({name}), or the mean of an expression in it"),
        ),
        Some(name) => {
            (format!("`{name}` is drawn from a law, so it has no rows to average"), "put in its moments".into())
        }
        None => return Ok(averaged),
    };
    Err(reader.place(formula).error(message).help(help))
}

fn read_equation(block: &Block, reader: &Reader, model: &Model, candidate: &At<String>) -> Result<Equation> {
    let (frame, columns) = (&model.frame, model.equation.responses());
    let statistics: Vec<Name> = model.statistics.iter().map(|(name, _)| *name).collect();
    let of_statistics = block.column_keys().next().is_some_and(|key| statistics.contains(&Name::from(key)));
    let expected = if of_statistics { &statistics[..] } else { columns };
    if let Some(key) = block.column_keys().find(|key| !expected.contains(&Name::from(key))) {
        let is_known = [columns, &statistics].concat().contains(&Name::from(key));
        let message = if is_known {
            "an equation is for the columns or for statistics, not for both".into()
        } else {
            format!("`{}` is neither a column nor a statistic", key.value)
        };
        return Err(reader.place(key).error(message).help(suggestion(
            key,
            columns.iter().chain(&statistics).map(Name::as_str).filter(|name| *name != key.as_str()),
        )));
    } else if let Some(missing) =
        columns.iter().find(|column| !of_statistics && block.column_keys().all(|key| key.value != column.as_str()))
    {
        return Err(reader
            .place(candidate)
            .error(format!("this equation leaves out the column `{missing}`"))
            .help("give every column, or sufficient statistics"));
    }
    if of_statistics && !model.equation.has_like_rows() {
        return Err(reader
            .place(candidate)
            .error("an equation for statistics needs a model with no covariates and no censoring")
            .help("give its Jacobian outright, with `jacobian`"));
    }
    let fixed: Vec<Name> = frame.given_names().into_iter().chain(of_statistics.then(size_name)).collect();
    let system = System::read(block, reader.clone(), frame, &fixed, model.equation.system.censors.clone())?;
    let mut equation = Equation::new(system, frame, of_statistics)?;
    equation.grounds = equation.grounds.and(match of_statistics {
        true => validate::sufficient(&equation, model)?,
        false => validate::same_model(&equation, model, candidate)?,
    });
    Ok(equation)
}

/// The candidate's keys over those that it inherits.
fn inherited(spec: &Spec, reader: &Reader, key: &At<String>, trail: &mut Vec<String>) -> Result<Block> {
    let Some(own) = spec.candidate.get(key).cloned() else {
        return Err(reader
            .place(key)
            .error(format!("there is no candidate `{}`", key.value))
            .help(suggestion(key, spec.candidate.keys().map(|key| key.as_str()))));
    };
    if let Some(column) = own.censor.keys().next() {
        return Err(reader
            .place(column)
            .error("`censor` does not belong in a candidate")
            .help("move it to `[model]`, where it holds for every candidate"));
    }
    let repeated = trail.contains(key);
    trail.push(key.value.clone());
    if repeated {
        return Err(reader
            .place(key)
            .error(format!("candidates inherit from each other in a cycle: {}", trail.iter().join(" → ")))
            .help("remove one `from`"));
    }
    let Some(parent) = &own.from else { return Ok(own) };
    let mut block = inherited(spec, reader, parent, trail)?;
    // A coordinate has one definition and one weight, however each is given.
    for key in own.column_keys() {
        [&mut block.data, &mut block.law, &mut block.density]
            .into_iter()
            .for_each(|table| drop(table.shift_remove(key)));
        if !own.density.contains_key(key) {
            block.support.shift_remove(key);
        }
    }
    for key in own.transform.keys().chain(own.weight.keys()) {
        [&mut block.transform, &mut block.weight].into_iter().for_each(|table| drop(table.shift_remove(key)));
    }
    let tables = [
        (&mut block.noise, own.noise),
        (&mut block.data, own.data),
        (&mut block.law, own.law),
        (&mut block.density, own.density),
        (&mut block.transform, own.transform),
        (&mut block.weight, own.weight),
    ];
    tables.into_iter().for_each(|(table, more)| table.extend(more));
    block.support.extend(own.support);
    block.unknown.extend(own.unknown);
    if own.jacobian.is_some() || own.prior.is_some() {
        (block.jacobian, block.prior) = (own.jacobian, own.prior);
    }
    Ok(Block {
        norm: own.norm.or(block.norm),
        repair: own.repair.or(block.repair),
        calibrate: own.calibrate.or(block.calibrate),
        method: own.method.or(block.method),
        side: own.side.or(block.side),
        expect: own.expect,
        ..block
    })
}

impl Block {
    /// Each key that only a candidate may have, with its place, and a number for the kind of candidate that it implies.
    pub(super) fn candidate_keys(&self) -> Vec<(&'static str, std::ops::Range<usize>, Option<u8>)> {
        fn span<T>(at: Option<&At<T>>) -> Option<std::ops::Range<usize>> {
            at.map(|at| at.span.clone())
        }
        let keys = [
            ("transform", span(self.transform.keys().next()), Some(0)),
            ("weight", span(self.weight.keys().next()), Some(0)),
            ("norm", span(self.norm.as_ref()), Some(0)),
            ("jacobian", span(self.jacobian.as_ref()), Some(1)),
            ("prior", span(self.prior.as_ref()), Some(2)),
            ("method", span(self.method.as_ref()), Some(3)),
            ("repair", span(self.repair.as_ref()), None),
            ("calibrate", span(self.calibrate.as_ref().filter(|wanted| wanted.value)), None),
            ("unknown", span(self.unknown.keys().next()), None),
            ("expect", span(self.expect.delta1.as_ref().or(self.expect.delta2.as_ref())), None),
            ("side", span(self.side.as_ref()), Some(3)),
            ("from", span(self.from.as_ref()), Some(4)),
        ];
        keys.into_iter().filter_map(|(key, span, kind)| Some((key, span?, kind))).collect()
    }
}

/// No key may be silently ignored.
fn check_keys(block: &Block, reader: &Reader) -> Result<()> {
    if let Some(side) = block.side.as_ref().filter(|_| block.method.as_deref() != Some(&Method::Fisher)) {
        return Err(reader.place(side).error("`side` goes only with method = \"fisher\""));
    }
    let equation = block.column_keys().next().map(|key| ("an equation", key.span.clone(), Some(0)));
    let keys: Vec<_> = equation.into_iter().chain(block.candidate_keys()).filter(|(key, ..)| *key != "from").collect();
    let clash = itertools::iproduct!(&keys, &keys)
        .find(|(a, b)| a.2.is_some() && a.2 != b.2 && (b.2 > a.2 || (a.2 == Some(3) && b.2.is_none())));
    let Some((a, b)) = clash else { return Ok(()) };
    let message =
        format!("a candidate cannot have both `{}` and `{}`", a.0, b.0).replace("`an equation`", "an equation");
    Err(reader
        .place_of(b.1.clone())
        .error(message)
        .help("a candidate is one of: an equation with its transformations, a `jacobian`, a `prior`, a `method`"))
}
