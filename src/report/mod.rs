//! What every command returns. Its JSON is the product's output, and the published schema is generated from it.

mod build;
mod inputs;
mod laws;
mod lookup;
mod parts;
mod quantity;
mod rows;
mod sweep;
mod symbols;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use build::{MAX_PRINTED, Topic, finite, owner};
pub use inputs::{Inputs, Refusal};
use laws::Laws;
pub use quantity::{Quantity, key_of};
pub use rows::{Comparison, Formula, Record, Standing};
pub(crate) use sweep::{INTERRUPTED, agree, describe, describe_all};
pub(crate) use symbols::MAX_ROWS;
use symbols::Symbols;

use crate::evidence::Share;
use crate::expr::{Expr, Name, Table};

pub const SCHEMA: u32 = 1;
/// How the note begins that stands above the table of a `fit`.
pub const CONTRADICTION: &str = "the data contradict the model";

/// Values by name: of parameters, and of the constants that are swept.
pub type Coordinates = indexmap::IndexMap<String, f64>;

/// The result of a command.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    pub schema: u32,
    /// The version of fidcheck.
    pub version: String,
    /// The command that made it.
    pub command: Command,
    /// The derivation's title.
    pub title: String,
    /// What reproduces the run.
    pub inputs: Inputs,
    /// The overall outcome, which sets the exit status.
    pub status: Status,
    /// The numbers.
    pub results: Vec<Record>,
    /// The formulas.
    pub formulas: Vec<Formula>,
    /// Each candidate's order of matching.
    pub candidates: Vec<Standing>,
    /// Derived formulas set against expected or saved ones.
    pub comparisons: Vec<Comparison>,
    /// What was skipped or could not be done, and why.
    pub notes: Vec<String>,
    /// In a shard or a checkpoint: the sums so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<Partial>,
    /// What the names in the formulas stand for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) symbols: Option<Symbols>,
    /// The names that are known to be positive.
    #[serde(skip)]
    pub(crate) positive: Vec<Name>,
    /// What formulas call each parameter's true value.
    #[serde(skip)]
    pub(crate) truths: Vec<Name>,
    /// Each interest that is not a parameter, in terms of the parameters.
    #[serde(skip)]
    pub(crate) definitions: Vec<(Name, Expr)>,
    /// Those that are too long for `formulas`, without their texts.
    #[serde(skip)]
    pub(crate) long_formulas: Vec<Formula>,
    /// The fixed covariates.
    #[serde(skip)]
    pub(crate) design: Arc<Table>,
    #[serde(skip)]
    pub(crate) laws: Laws,
}

/// A command that returns a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Command {
    Derive,
    Check,
    Solve,
    Simulate,
    Fit,
}

/// The overall outcome, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Done, and nothing refuted. Exit status 0.
    Done,
    /// Something could be neither confirmed nor refuted. Exit status 3.
    Inconclusive,
    /// A formula is refuted or differs, or no solution exists. Exit status 1.
    Refuted,
}

/// The state of one shard of a simulation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Partial {
    /// The version of the format of shards and checkpoints.
    pub format: u32,
    /// In a sweep over constants it only counts the chunks, and `parts` has the sums.
    pub(crate) share: Share,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) parts: Vec<Substudy>,
}

/// A shard's state at one combination of the swept constants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Substudy {
    pub point: Coordinates,
    pub inputs: Inputs,
    pub notes: Vec<String>,
    pub share: Share,
}

impl Report {
    /// The rows of one quantity, for one candidate or for the model.
    pub fn rows<'a>(&'a self, quantity: Quantity, candidate: Option<&'a str>) -> impl Iterator<Item = &'a Record> {
        self.results.iter().filter(move |row| row.quantity == quantity && row.candidate.as_deref() == candidate)
    }

    /// The formula for one quantity, of one candidate or of the model.
    pub fn formula(&self, quantity: Quantity, candidate: Option<&str>) -> Option<&Formula> {
        self.formulas.iter().find(|formula| formula.quantity == quantity && formula.candidate.as_deref() == candidate)
    }

    /// The name of the first parameter.
    pub(crate) fn parameter(&self) -> &str {
        self.inputs.at.keys().next().map_or("theta", String::as_str)
    }
}
