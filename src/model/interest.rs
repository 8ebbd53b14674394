//! The functions of the parameters on which statements are made.

use itertools::Itertools;

use super::reader::Reader;
use super::{Frame, Kind, Model};
use crate::error::{Error, Place, Result, suggestion};
use crate::expr::{Binder, Expr, Name};
use crate::kernel::Region;
use crate::numeric::Interval;
use crate::spec::{At, Formula, Method};

/// ψ(θ). It can take the place of one parameter, and the others are then the nuisance parameters.
#[derive(Clone)]
pub struct Interest {
    pub name: Name,
    /// In the parameters and the constants.
    pub value: Expr,
    /// It holds every value of ψ.
    pub range: Interval,
    /// The index of the parameter that it replaces.
    pub replaces: usize,
    /// That parameter, in terms of `name` and the others, with the constants put in.
    pub inverse: Expr,
    /// In the same terms. Each is positive where that is a value of the parameter.
    pub conditions: Vec<Expr>,
    /// Whether it passes through infinity inside the parameter space, as a ratio does.
    pub has_poles: bool,
}

impl Interest {
    pub fn of_parameter(frame: &Frame, index: usize) -> Self {
        let (name, range) = (frame.parameters[index].name, frame.parameters[index].range);
        let (value, conditions) = (Expr::sym(name), Vec::new());
        Self { name, inverse: value.clone(), value, range, replaces: index, conditions, has_poles: false }
    }

    pub(super) fn read(name: Name, formula: &At<Formula>, reader: &Reader, frame: &Frame) -> Result<Self> {
        let (parameters, place) = (frame.parameter_names(), reader.place(formula));
        let value = reader.pointwise(formula, &[&parameters[..], &frame.constant_names()].concat())?;
        let settled = frame.domain.resolve_signs(&frame.settle(&value));
        defined(&settled, &frame.region(), frame, &place)?;
        Self::of_function(name, &value, frame).ok_or_else(|| match settled.has_any(&parameters) {
            true => place
                .error(format!("`{name}` is not monotone in any one parameter while the others are held"))
                .help("narrow a parameter's range, or write the model with this function as a parameter"),
            false => place.error(format!("`{name}` does not depend on the parameters")),
        })
    }

    /// None if it is monotone in no parameter.
    pub fn of_function(name: Name, value: &Expr, frame: &Frame) -> Option<Self> {
        let (parameters, region) = (frame.parameter_names(), frame.region());
        let settled = frame.domain.resolve_signs(&frame.settle(value));
        let range = frame.domain.range(&settled);
        let domain = frame.domain.with(name, range);
        let has_poles = settled.breaks(&parameters).iter().any(|pole| region.sign(pole).is_none());
        let replacing = |replaces: usize| {
            let own = &frame.parameters[replaces];
            let by_root = || ((&settled - name).bind(Binder::Root, own.name, &own.ends[0], &own.ends[1]), Vec::new());
            let (inverse, conditions) = domain
                .isolate(&settled, own.name, &name.into())
                .map_or_else(by_root, |inverse| (inverse.value, inverse.conditions));
            let inside = [&inverse - &own.ends[0], &own.ends[1] - &inverse];
            let inside = inside.into_iter().filter(|gap| gap.is_closed_form() && !gap.is_infinite());
            let conditions = conditions.into_iter().chain(inside).filter(|gap| !domain.is_positive(gap)).collect();
            Self { name, value: value.clone(), range, replaces, inverse, conditions, has_poles }
        };
        let choices =
            (0..parameters.len()).filter(|index| is_monotone(&settled, *index, &region, frame)).map(replacing);
        choices.min_by_key(|own| (!own.inverse.is_closed_form(), own.conditions.len(), own.inverse.size()))
    }

    pub fn is_parameter(&self) -> bool {
        self.value.as_name() == Some(self.name)
    }

    pub fn at(&self, frame: &Frame, point: &[f64]) -> f64 {
        self.value.value(&frame.values_at(point))
    }
}

fn defined(value: &Expr, region: &Region, frame: &Frame, place: &Place) -> Result<()> {
    let Some(point) = value.needs().iter().find_map(|need| region.never_negative(need).failure()) else {
        return Ok(());
    };
    let point = frame.parameters.iter().map(|own| point.get(&own.name).map(|value| format!("{} = {value}", own.name)));
    Err(place
        .error(format!("this is not defined at {}", point.flatten().join(", ")))
        .help("correct it, or narrow the parameters' ranges"))
}

/// In one parameter, in a direction that may depend on the others.
fn is_monotone(value: &Expr, index: usize, region: &Region, frame: &Frame) -> bool {
    let name = frame.parameters[index].name;
    let keeps_sign = |expr: &Expr| {
        let varying = expr.split_factors(|factor| factor.has(name)).0;
        let elsewhere = varying.with(name, &Expr::decimal(frame.points[0][index]));
        let is_steady = || region.never_negative(&(&varying * &elsewhere)).grounds().is_some();
        region.sign(&varying).is_some() || (region.first_sign(&elsewhere).is_some() && is_steady())
    };
    let slope = frame.domain.simplify(&value.diff(name));
    !slope.is_zero() && keeps_sign(&slope) && value.breaks(&[name]).iter().filter(|pole| pole.has(name)).all(keeps_sign)
}

impl Model {
    pub fn interest(&self, name: &str) -> Result<&Interest> {
        let names = || self.interests.iter().map(|interest| interest.name.as_str());
        self.interests.iter().find(|interest| interest.name == name).ok_or_else(|| {
            Error::new(format!("--interest: `{name}` is neither an interest nor a parameter"))
                .help(suggestion(name, names()))
        })
    }

    /// Those asked for by name, or else all.
    pub fn fitted_interests(&self) -> Vec<&Interest> {
        match self.asked.is_empty() {
            true => self.interests.iter().collect(),
            false => self.asked.iter().map(|index| &self.interests[*index]).collect(),
        }
    }

    /// Those asked for by name, or else the file's own, or else its first parameter.
    pub fn studied_interests(&self) -> Vec<&Interest> {
        let mut interests = self.fitted_interests();
        if self.asked.is_empty() && !self.studies_every_parameter() {
            interests.truncate((self.interests.len() - self.frame.parameters.len()).max(1));
        }
        interests
    }

    /// Whether it has just one parameter, or is a step-by-step model, and names no interest.
    pub fn studies_every_parameter(&self) -> bool {
        let is_step = |kind: &Kind| matches!(kind, Kind::Method(Method::Fisher | Method::Wald, _));
        self.asked.is_empty()
            && self.interests.len() == self.frame.parameters.len()
            && (!self.frame.is_several() || self.candidates.iter().all(|candidate| is_step(&candidate.kind)))
    }

    /// What a result calls the interest. None where it is the only parameter, and nothing else could be meant.
    pub fn label(&self, interest: &Interest) -> Option<String> {
        (self.interests.len() > 1).then(|| interest.name.to_string())
    }
}
