//! The laws of one observation, as a report needs them.

use std::sync::Arc;

use itertools::Itertools;

use crate::algebra::Domain;
use crate::expr::{Expr, Name};
use crate::model::{Draw, Model};

/// What it takes to write the integrals in the formulas as expectations.
#[derive(Clone, Debug, Default)]
pub(crate) struct Laws {
    /// The random variables of one observation: for the model's equation, and then for each other one in use.
    pub draws: Vec<Vec<Draw>>,
    /// The names of those that are not what the file means by them.
    pub rescaled: Vec<Name>,
    /// The columns, in terms of the first of those.
    pub columns: Vec<(Name, Expr)>,
    /// The ranges of the parameters and the constants, and those of all the file's names.
    pub parameters: Domain,
    pub all: Domain,
}

impl Laws {
    /// So that a swept constant's range holds its other value too.
    pub fn widen(&mut self, name: Name, other: &Self) {
        let range = self.all.range(&name.into()).hull(other.all.range(&name.into()));
        self.parameters.insert(name, range);
        self.all.insert(name, range);
    }

    pub fn new(model: &Model) -> Self {
        let others = model.candidates.iter().filter_map(|candidate| Some(&candidate.terms()?.equation));
        let equations = [&model.equation].into_iter().chain(others).unique_by(|own| Arc::as_ptr(own)).collect_vec();
        Self {
            draws: equations.iter().map(|own| [&own.design.draws[..], &own.draws].concat()).collect(),
            rescaled: equations.iter().flat_map(|own| own.system.rescaled.clone()).collect(),
            columns: [&model.equation.design.generated[..], &model.equation.generated].concat(),
            parameters: model.frame.domain.clone(),
            all: equations.iter().fold(model.domain.clone(), |all, own| all.joined(&own.domain)),
        }
    }
}
