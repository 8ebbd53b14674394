//! The inputs of a run.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::Measure;

/// What reproduces a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Inputs {
    /// The derivation's path, or a built-in's name.
    pub file: String,
    /// A digest of its text.
    pub digest: String,
    /// A digest of the fixed covariates' values, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub design: Option<String>,
    /// Each parameter's values.
    pub at: IndexMap<String, Vec<f64>>,
    /// The combinations of those values that were studied. Empty where every parameter was an interest.
    pub points: Vec<Vec<f64>>,
    /// Each interest's true value at each of those points.
    pub interests: IndexMap<String, Vec<f64>>,
    /// The values of the constants, and of the unknowns that were set.
    pub set: IndexMap<String, f64>,
    /// The constants and unknowns that were given lists. `points` and `interests` run through each combination in turn.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub sweep: IndexMap<String, Vec<f64>>,
    /// The points that were asked for, and have no answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Refusal>,
    /// The candidates that were served.
    pub candidates: Vec<String>,
    /// The sample sizes.
    pub n: Vec<usize>,
    /// The one-sided levels.
    pub levels: Vec<f64>,
    /// What `simulate` computed.
    pub measure: Vec<Measure>,
    /// Whether it integrated or summed instead of sampling.
    pub exact: Option<bool>,
    /// The order of the expansion.
    pub order: Option<usize>,
    /// The standard error at which `check` stopped.
    pub precision: Option<f64>,
    /// The replicates in each cell, or the budget of `check`.
    pub reps: Option<u64>,
    /// The seed.
    pub seed: Option<u64>,
    /// The data file that was fitted.
    pub data: Option<String>,
    /// The statistics that stood in for one.
    pub stat: IndexMap<String, f64>,
    /// The columns and values by which its rows were chosen.
    #[serde(rename = "where", skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<(String, String)>,
    /// Whether its rows with a missing value were left out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drop_missing: bool,
}
/// A point with no answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Refusal {
    /// The values of the parameters and of the swept names. If it has only the latter, it stands for every point.
    pub point: IndexMap<String, f64>,
    /// Why.
    pub reason: String,
}
