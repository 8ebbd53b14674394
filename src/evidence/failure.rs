//! Why a data set has no answer.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::density::{Accuracy, Fiducial, Lane, Likelihood, Reader};
use crate::expr::{Expr, Name, Values};
use crate::format::significant;
use crate::kernel::Program;
use crate::numeric::{Axis, Trouble};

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

/// What it takes to go through one of a cell's data sets again, slowly.
pub struct Examiner {
    pub log_density: Expr,
    pub columns: Vec<Name>,
    /// The constants, n and the true parameters.
    pub known: Values,
    pub reader: Reader,
    /// The candidates that have a Jacobian, which stand in the first slots, and how many they are.
    pub densities: Option<(Likelihood, Fiducial, usize)>,
    pub accuracy: Accuracy,
}

impl Examiner {
    /// `raw` has the columns of each observation in turn.
    pub fn cause(&self, slot: usize, raw: &[f64]) -> Cause {
        if raw.iter().any(|value| !value.is_finite()) {
            return Cause::Overflow;
        }
        let (program, mut heights) =
            (Program::of_names(&self.columns, std::slice::from_ref(&self.log_density), &self.known), Vec::new());
        f64::map(&mut program.machine(), raw, &mut heights);
        if heights.iter().any(|height| !height.is_finite()) {
            return Cause::AtEnd;
        }
        let Some((mut likelihood, mut fiducial, _)) = self.densities.clone().filter(|(.., count)| slot < *count) else {
            return Cause::Unsolved;
        };
        let Axis { range, centre, scale } = likelihood.guess;
        if [-8.0, 8.0].iter().any(|widths| !range.reach().contains(centre + widths * scale)) {
            return Cause::OutOfReach;
        }
        let mut data = f64::read(&mut self.reader.clone(), raw);
        match fiducial.marginals(&mut likelihood, &mut data, self.accuracy.smooth, 0.5).map(|all| all.totals[slot]) {
            Some(Err(Trouble::Diverges)) => Cause::Improper,
            Some(Err(Trouble::Unsettled)) => Cause::Inaccurate,
            Some(Ok(total)) if total > 0.0 => Cause::Inaccurate,
            _ => Cause::Undefined,
        }
    }
}
