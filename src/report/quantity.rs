//! The quantities that a report speaks of, with their names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::theory::Term;

/// What a number or a formula is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Quantity {
    FisherInformation,
    M3,
    Information,
    InterestVariance,
    Jacobian,
    Delta1,
    Delta2,
    Delta2Published,
    Delta3a,
    Delta3b,
    Shift,
    Stretch,
    NNeeded,
    #[serde(rename = "expect.delta1")]
    ExpectDelta1,
    #[serde(rename = "expect.delta2")]
    ExpectDelta2,
    Uniformity,
    Condition,
    WeightRatio,
    Weight,
    Unknown,
    Eta,
    OneSided,
    TwoSided,
    Length,
    MedianError,
    Failures,
    AtBoundary,
    Uncalibrated,
    Mle,
    Quantile,
    Cdf,
    PredictedError,
}

impl Quantity {
    /// Its name in the JSON.
    pub fn key(self) -> String {
        key_of(self)
    }

    /// Its name in a table.
    pub fn label(self) -> String {
        let label = match self {
            Self::FisherInformation | Self::Information => "I",
            Self::Jacobian => "J",
            Self::Delta2Published => "Δ2 published",
            Self::ExpectDelta1 => "Δ1 expected",
            Self::ExpectDelta2 => "Δ2 expected",
            Self::Condition => "c",
            Self::Eta => "η",
            _ => return self.key().replace("delta", "Δ").replace('_', " "),
        };
        label.into()
    }
}

/// The word that stands for a variant in the JSON.
pub fn key_of(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}

impl From<Term> for Quantity {
    fn from(term: Term) -> Self {
        match term {
            Term::Delta1 => Self::Delta1,
            Term::Delta2 => Self::Delta2,
            Term::Delta2Published => Self::Delta2Published,
            Term::Delta3a => Self::Delta3a,
            Term::Delta3b => Self::Delta3b,
            Term::Shift => Self::Shift,
            Term::Stretch => Self::Stretch,
        }
    }
}
