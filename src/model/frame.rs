//! The parameters and constants of a derivation, with the values that the command line gives them.

use std::sync::Arc;

use itertools::Itertools;

use super::reader::Reader;
use super::space::MAX_POINTS;
use super::{Design, Settings};
use crate::algebra::Domain;
use crate::error::{Error, Place, Result, suggestion};
use crate::expr::{Expr, Name, Values};
use crate::kernel::{Coordinate, Region};
use crate::numeric::Interval;
use crate::spec::values::{value_of, values_set};
use crate::spec::{At, Spec};

const MAX_MARKS: usize = 24;
const MAX_PARAMETERS: usize = 12;

/// A value for each parameter.
pub type Point = Vec<f64>;

#[derive(Clone)]
pub struct Parameter {
    pub name: Name,
    /// What formulas call its true value.
    pub truth: Name,
    pub range: Interval,
    /// The range's ends, held exactly.
    pub ends: [Expr; 2],
    /// Where results are wanted.
    pub points: Vec<f64>,
}

impl Parameter {
    /// The points that were asked for, or a round one inside the range.
    pub fn points_or_default(&self) -> Vec<f64> {
        let range = self.range;
        let middle = if range.contains(1.0) && range.high.is_infinite() {
            1.0
        } else {
            range.point(if range.low < 0.0 { 0.6 } else { -0.5 }).0
        };
        let round = Some((middle * 10.0).round() / 10.0).filter(|round| range.contains(*round)).unwrap_or(middle);
        if self.points.is_empty() {
            vec![round]
        } else {
            self.points.iter().copied().unique_by(|point| point.to_bits()).collect()
        }
    }
}

#[derive(Clone)]
pub struct Constant {
    pub name: Name,
    pub range: Option<Interval>,
}

#[derive(Clone)]
pub struct Frame {
    pub parameters: Vec<Parameter>,
    /// Each is positive on the parameter space, which is a part of the ranges' box.
    pub conditions: Vec<Expr>,
    /// Where results are wanted: the combinations of the parameters' values that lie in that space.
    pub points: Vec<Point>,
    /// The points that were asked for and are not among those, each with the reason.
    pub refused: Vec<(Point, String)>,
    pub constants: Vec<Constant>,
    pub design: Arc<Design>,
    /// The numbers for the constants, and for the unknowns that have been set.
    pub values: Values,
    /// The same, held exactly.
    pub exact: Vec<(Name, Expr)>,
    pub domain: Domain,
    /// Every number that the file holds or was given.
    marks: Vec<f64>,
}

pub fn size_name() -> Name {
    "n".into()
}

impl Frame {
    pub fn read(spec: &Spec, reader: &mut Reader, settings: &Settings) -> Result<Self> {
        let mut frame = Self {
            parameters: Vec::new(),
            conditions: Vec::new(),
            points: Vec::new(),
            refused: Vec::new(),
            constants: Vec::new(),
            design: Arc::default(),
            values: Values::new(),
            exact: Vec::new(),
            domain: Domain::default(),
            marks: Vec::new(),
        };
        let unknowns = spec.candidate.values().flat_map(|block| block.unknown.keys());
        let settable: Vec<&str> =
            spec.constant.keys().chain(unknowns).chain(spec.parameter.keys().skip(1)).map(|key| key.as_str()).collect();
        for (name, text) in &settings.set {
            if !settable.contains(&name.as_str()) {
                let is_parameter = spec.parameter.keys().any(|key| key.value == *name);
                let help = if is_parameter {
                    "give the parameter's values with --at".into()
                } else {
                    suggestion(name, settable)
                };
                return Err(Error::new(format!("--set: `{name}` is not a constant, an unknown or a later parameter"))
                    .help(help));
            }
            if spec.parameter.keys().all(|key| key.value != *name) {
                // A sweep gives a model one value at a time.
                frame.fix(Name::from(name), values_set(name, text)?.swap_remove(0));
            }
        }
        for (key, constant) in &spec.constant {
            let name = reader.declare(key, "a constant")?;
            if !frame.values.contains_key(&name) {
                frame.fix(name, reader.number(&constant.value)?);
            }
            let range = constant.range.as_ref().map(|ends| reader.range(ends, &Values::new())).transpose()?;
            let value = frame.values[&name];
            range.iter().try_for_each(|range| inside(name, value, *range, Some(reader.place(key))))?;
            frame.domain.insert(name, range.unwrap_or(Interval::new(value, value)));
            frame.constants.push(Constant { name, range });
        }
        frame.domain.insert(size_name(), Interval::new(1.0, f64::INFINITY));
        frame.read_parameters(spec, reader, settings)?;
        frame.marks = frame
            .values
            .values()
            .copied()
            .chain(reader.numbers())
            .unique_by(|mark| mark.to_bits())
            .take(MAX_MARKS)
            .collect();
        Ok(frame)
    }

    fn read_parameters(&mut self, spec: &Spec, reader: &mut Reader, settings: &Settings) -> Result<()> {
        if let Some(key) = spec.parameter.keys().nth(MAX_PARAMETERS) {
            return Err(reader
                .place(key)
                .error(format!("there are more parameters than the limit of {MAX_PARAMETERS}")));
        }
        let Some(first) = spec.parameter.keys().next() else {
            return Err(reader
                .place_of(0..0)
                .error("the file has no parameter")
                .help("add a line such as parameter.theta = [0, inf], above the first [section]"));
        };
        if let Some(key) = spec.study.at.keys().find(|key| !spec.parameter.contains_key(*key)) {
            return Err(reader
                .place(key)
                .error(format!("`{}` is not a parameter", key.value))
                .help(suggestion(key, spec.parameter.keys().map(|key| key.as_str()))));
        }
        let mut outside = Vec::new();
        for (key, ends) in &spec.parameter {
            let (name, range) = (reader.declare(key, "the parameter")?, reader.range(ends, &self.values)?);
            let given = match settings.set.iter().find(|(own, _)| *own == key.value) {
                _ if key == first => settings.at.clone(),
                Some((own, text)) => values_set(own, text)?.iter().map(value_of).collect(),
                None => Vec::new(),
            };
            let (mut points, beyond): (Vec<f64>, Vec<f64>) = given.iter().partition(|value| range.contains(**value));
            if let Some(value) = beyond.iter().find(|value| points.is_empty() || !value.is_finite()) {
                inside(name, *value, range, None)?;
            }
            for formula in spec.study.at.get(key).into_iter().flatten() {
                let value = value_of(&reader.number(formula)?);
                if given.is_empty() {
                    inside(name, value, range, Some(reader.place(formula)))?;
                    points.push(value);
                }
            }
            outside.push(beyond);
            self.domain.insert(name, range);
            self.parameters.push(Parameter {
                name,
                truth: Name::default(),
                range,
                ends: reader.ends(ends, &self.values.keys().copied().collect_vec())?.map(|end| self.settle(&end)),
                points,
            });
        }
        for (parameter, key) in self.parameters.iter_mut().zip(spec.parameter.keys()) {
            let usual = format!("{}0", key.value);
            // Several parameters are often numbered, as in b, b0 and b1.
            let names = std::iter::successors(Some(usual.clone()), |name| Some(format!("{name}_")));
            let is_free = |name: &String| spec.parameter.len() == 1 || spec.declared().all(|key| key.value != *name);
            let value = names.into_iter().find(is_free).expect("a file has only so many names");
            parameter.truth = reader
                .declare(&At { value, span: key.span.clone() }, "the parameter's true value")
                .map_err(|error| {
                    error.help(format!("formulas call the true value `{usual}`, so nothing else may have that name"))
                })?;
            self.domain.insert(parameter.truth, parameter.range);
        }
        self.refuse_outside(outside)
    }

    /// Every point that has one of these values, which lie outside their parameters' ranges.
    fn refuse_outside(&mut self, outside: Vec<Vec<f64>>) -> Result<()> {
        let all = |(own, outside): (&Parameter, Vec<f64>)| [own.points_or_default(), outside].concat();
        let lists = self.parameters.iter().zip(outside).map(all).collect_vec();
        if lists.iter().map(Vec::len).fold(1, usize::saturating_mul) > MAX_POINTS {
            return Err(Error::new(format!("there are more points or sample sizes than the limit of {MAX_POINTS}")));
        }
        let refusal = |point: Point| {
            let (own, _) = self.parameters.iter().zip(&point).find(|(own, value)| !own.range.contains(**value))?;
            Some((point, format!("{} is outside its open range {}", own.name, own.range)))
        };
        self.refused = lists.into_iter().multi_cartesian_product().filter_map(refusal).collect();
        Ok(())
    }

    /// With these points refused.
    pub fn without(&self, points: &[Point], reason: &str) -> Self {
        let (refused, kept): (Vec<_>, Vec<_>) = self.points.iter().cloned().partition(|own| points.contains(own));
        let mut frame = Self { points: kept, ..self.clone() };
        frame.refused.extend(refused.into_iter().map(|point| (point, reason.into())));
        if let [only] = &mut frame.parameters[..] {
            only.points = frame.points.concat();
        }
        frame
    }

    pub fn coordinates(&self, point: &[f64]) -> indexmap::IndexMap<String, f64> {
        self.parameters.iter().map(|own| own.name.to_string()).zip(point.iter().copied()).collect()
    }

    pub fn fix(&mut self, name: Name, value: Expr) {
        self.values.insert(name, value.value(&Values::new()));
        self.exact.retain(|(other, _)| *other != name);
        self.exact.push((name, value));
    }

    pub fn theta(&self) -> Name {
        self.parameters[0].name
    }

    pub fn truth(&self) -> Name {
        self.parameters[0].truth
    }

    pub fn is_several(&self) -> bool {
        self.parameters.len() > 1
    }

    /// Each parameter with its true value, to put in for it.
    pub fn truths(&self) -> Vec<(Name, Expr)> {
        self.parameters.iter().map(|own| (own.name, own.truth.into())).collect()
    }

    pub fn range(&self) -> Interval {
        self.parameters[0].range
    }

    /// The end of θ's range from which it lies `inward`, which is 1 or −1.
    pub fn exact_end(&self, inward: i64) -> Expr {
        self.parameters[0].ends[usize::from(inward < 0)].clone()
    }

    pub fn parameter_names(&self) -> Vec<Name> {
        self.parameters.iter().map(|parameter| parameter.name).collect()
    }

    pub fn constant_names(&self) -> Vec<Name> {
        self.constants.iter().map(|constant| constant.name).collect()
    }

    /// What a row's law may hold beside the parameters: the constants and the covariates.
    pub fn given_names(&self) -> Vec<Name> {
        [&self.constant_names()[..], &self.design.names].concat()
    }

    /// The parameter space, with the constants at their values.
    pub fn region(&self) -> Region {
        let coordinate = |(index, own): (usize, &Parameter)| {
            let usual = self.points.iter().map(|point| point[index]).unique_by(|value| value.to_bits());
            Coordinate::new(own.name, own.range, &usual.take(17).collect_vec())
        };
        Region {
            coordinates: self.parameters.iter().enumerate().map(coordinate).collect(),
            known: self.values.clone(),
            conditions: self.conditions.clone(),
            marks: self.marks.clone(),
        }
    }

    /// The constants that have ranges, over which formulas must hold.
    pub fn free_constants(&self) -> impl Iterator<Item = Coordinate> {
        self.constants.iter().filter_map(|own| Some(Coordinate::new(own.name, own.range?, &[self.values[&own.name]])))
    }

    /// Puts in the constants' values.
    pub fn settle(&self, expr: &Expr) -> Expr {
        expr.with_all(&self.exact)
    }

    /// The constants, with the parameters and their true values both at the point.
    pub fn values_at(&self, point: &[f64]) -> Values {
        let own = self.parameters.iter().zip(point).flat_map(|(own, value)| [(own.name, *value), (own.truth, *value)]);
        self.values.clone().into_iter().chain(own).collect()
    }

    pub fn values_with_size(&self, n: usize) -> Values {
        self.values.clone().into_iter().chain([(size_name(), n as f64)]).collect()
    }
}

pub fn inside(name: Name, value: f64, range: Interval, place: Option<Place>) -> Result<()> {
    let error = || Error::new(format!("{name} = {value} is outside its open range {range}"));
    if range.contains(value) { Ok(()) } else { Err(place.iter().fold(error(), Error::at)) }
}
