//! Why a data set has no answer.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::format::significant;
use crate::inference::Fault;
use crate::numeric::Trouble;

/// So many of a candidate's first data sets with no answer are examined.
pub const EXAMINED: usize = 6;

/// Why a data set has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A draw is infinite or not a number.
    Overflow,
    /// A draw rounds to a point where the model has no finite density.
    AtEnd,
    /// The parameter is too large, or too near an end of its range, for quadrature.
    OutOfReach,
    /// The density does not integrate.
    Improper,
    /// The density is 0 or not a number.
    Undefined,
    /// The density's integral misses its accuracy.
    Inaccurate,
    /// A method finds no answer.
    Unsolved,
    /// Too few rows are uncensored, or their covariates are too much alike.
    TooFewRows,
}

impl Cause {
    /// What went wrong, and what to do.
    fn words(self) -> [&'static str; 2] {
        match self {
            Self::Overflow => {
                ["draws overflow or are undefined", "state the model for their logarithms, or in other units"]
            }
            Self::AtEnd => [
                "draws round to an end of the support, or underflow",
                "state the model for the logarithm of the distance to that end, or use a less extreme point",
            ],
            Self::OutOfReach => ["the point is too far out for quadrature to reach", "state the model in other units"],
            Self::Improper => ["the density is improper", "use a larger n, or another Jacobian or prior"],
            Self::Undefined => {
                ["the density is 0 or undefined", "see that the Jacobian and the likelihood are finite for such data"]
            }
            Self::Inaccurate => [
                "the density cannot be integrated to the accuracy needed",
                "centre and scale the model, or use a less extreme point",
            ],
            Self::TooFewRows => [
                "too few rows are seen, or they are too much alike, to tell the parameters apart",
                "use a larger n, or less censoring",
            ],
            Self::Unsolved => {
                ["the method's maximum, root or integral is not found", "use a larger n, or a less extreme point"]
            }
        }
    }
}

/// The data sets on which a candidate has no answer.
#[derive(Clone, Default)]
pub struct Failures {
    pub share: f64,
    /// Of those that were examined.
    pub causes: BTreeSet<Cause>,
}

impl Failures {
    /// Whether they leave a probability with this error of its own inconclusive.
    pub fn outweigh(&self, error: f64) -> bool {
        self.share > 1e-3 && (self.share > error || error.is_nan())
    }

    /// A clause that gives the causes, and then the remedies.
    pub fn explanation(&self) -> String {
        let [causes, remedies] = [(0, ", or "), (1, "; or ")]
            .map(|(part, joint)| self.causes.iter().map(|cause| cause.words()[part]).join(joint));
        if causes.is_empty() {
            "for a cause that was not recorded; run the study again to learn it".into()
        } else {
            format!("because {causes}; {remedies}")
        }
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}% of the data sets have no answer, {}", significant(100.0 * self.share, 2), self.explanation())
    }
}

impl From<Fault> for Cause {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::OutOfReach => Self::OutOfReach,
            Fault::Density(Trouble::Diverges) => Self::Improper,
            Fault::Density(Trouble::Unsettled) => Self::Inaccurate,
            Fault::Density(Trouble::Undefined) => Self::Undefined,
            Fault::Method => Self::Unsolved,
            Fault::Rank => Self::TooFewRows,
        }
    }
}
