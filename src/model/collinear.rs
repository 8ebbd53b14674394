//! Finds the covariates that add nothing to the others.

use itertools::Itertools;
use nalgebra::DVector;

use super::Equation;
use crate::error::quoted;
use crate::expr::Name;
use crate::format::significant;

/// What is left of a collinear covariate, as a share of its spread.
const ROUNDING: f64 = 1e-9;

impl Equation {
    /// The covariates that the likelihood depends on.
    pub fn covariates_in_law(&self) -> Vec<Name> {
        let is_used = |name: &Name| self.system.columns.iter().any(|column| column.uses(*name));
        self.design.names.iter().copied().filter(is_used).collect()
    }

    /// Says which of those are constant, or linear in the others, in the design's table.
    pub fn collinearity(&self) -> Option<String> {
        let (table, used) = (&self.design.table, self.covariates_in_law());
        // Each direction of an orthonormal basis, with its weights on the covariates.
        let (mut basis, mut findings) = (Vec::<(DVector<f64>, DVector<f64>)>::new(), Vec::new());
        for (index, name) in table.names.iter().enumerate().filter(|(_, name)| used.contains(name)) {
            let first = table.column(index).next()?;
            let shifted = DVector::from_vec(table.column(index).map(|value| value - first).collect());
            let Some(mut rest) = shifted.add_scalar(-shifted.mean()).try_normalize(0.0) else {
                findings.push(format!("`{name}` is {} in every row", significant(first, 12)));
                continue;
            };
            let mut weights = DVector::from_fn(table.names.len(), |other, _| f64::from(other == index));
            for (direction, own) in &basis {
                let share = rest.dot(direction);
                (rest, weights) = (rest - direction * share, weights - own * share);
            }
            match rest.norm() {
                size if size > ROUNDING => basis.push((rest / size, weights / size)),
                _ => {
                    let others =
                        (0..index).filter(|other| weights[*other].abs() > 1e-6).map(|other| table.names[other]);
                    findings.push(format!("`{name}` is collinear with {}", quoted(others)));
                }
            }
        }
        (!findings.is_empty()).then(|| findings.iter().join(", and "))
    }
}
