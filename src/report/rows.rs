//! The rows of a report's lists.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Quantity;
use crate::evidence::Route;
use crate::expr::Expr;
use crate::theory::Order;
use crate::verdict::Verdict;

/// One number. A key that does not apply is null.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    /// What it is.
    pub quantity: Quantity,
    /// Whose it is.
    pub candidate: Option<String>,
    /// The true value of the interest. In `fit`, where H is taken.
    pub theta: Option<f64>,
    /// The sample size. In `check`, the largest that was used.
    pub n: Option<usize>,
    /// The level of a bound or an interval.
    pub level: Option<f64>,
    /// Null where there is no finite value.
    pub value: Option<f64>,
    /// Its standard error, or the estimated error of an integral.
    pub error: Option<f64>,
    /// In `check`: the formula's value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derived: Option<f64>,
    /// In `check`: whether the two agree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// In `check`: how large a mistake in the formula could still hide.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub could_hide: Option<f64>,
    /// In `check`: how the value was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    /// Which interest or parameter it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    /// The true value of every parameter, and then the value of every swept name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub point: IndexMap<String, f64>,
    /// In `solve`: the unknown's name. For `information`: the entry's two parameters, as in `mu,sigma`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// In `solve`: which solution it belongs to, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solution: Option<usize>,
    /// Why the value is null, is one of many, or has an inconclusive verdict, and what to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// One formula.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Formula {
    /// Whose it is. Null for the model's.
    pub candidate: Option<String>,
    /// What it is.
    pub quantity: Quantity,
    /// Which interest it is about, where there could be several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    /// In `solve`: the statistic or the unknown that it belongs to. For `information`: the entry's two parameters.
    /// For `eta`: the parameter in which its term of the matching equation is differentiated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// For `weight_ratio`: the statistic whose weight is on top.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub numerator: Option<String>,
    /// For `weight_ratio`: the statistic whose weight is below.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denominator: Option<String>,
    /// In a sweep over constants: their values, if the formula is not the same for all.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub point: IndexMap<String, f64>,
    /// In the derivation file's syntax.
    pub expr: String,
    /// For math mode, with `amsmath`.
    pub latex: String,
    /// False where an integral or a root remains, so that values come from quadrature.
    pub closed_form: bool,
    #[serde(skip)]
    pub(crate) tree: Option<Expr>,
}

impl Formula {
    /// Its quantity, with the names that pick one of its kind.
    pub(crate) fn kind(&self) -> String {
        self.name
            .as_ref()
            .map_or_else(|| self.quantity.key(), |name| format!("{}_{}", self.quantity.key(), name.replace(',', "_")))
    }

    /// Its key in an export.
    pub(crate) fn key(&self) -> String {
        self.point.iter().fold(self.kind(), |key, (name, value)| format!("{key}_at_{name}_{value}"))
    }
}

/// A candidate's order of matching, for all θ at the constants' values.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    /// Its name.
    pub candidate: String,
    /// Which interest it is about, where there could be several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    /// In a sweep over constants: their values.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub point: IndexMap<String, f64>,
    /// Its order.
    pub matching: Order,
    /// Why, and whether that was proved or seen numerically.
    pub reason: String,
}

/// A derived formula set against one from `expect` or from `--against`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// Whose it is.
    pub candidate: Option<String>,
    /// What it is.
    pub quantity: Quantity,
    /// Which interest it is about, where there could be several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    /// In a sweep over constants: their values.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub point: IndexMap<String, f64>,
    /// Whether the two are the same function.
    pub verdict: Verdict,
    /// How that was found, with the worst counterexample if there is one.
    pub reason: String,
}
