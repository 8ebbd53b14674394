//! The limit of the factor of J_n that is a volume.

use super::Theory;
use super::expectation::DataAt;
use crate::algebra::{Domain, Elimination, symmetric};
use crate::expr::Expr;
use crate::model::{Equation, Volume};
use crate::spec::Norm;

impl Theory<'_> {
    /// Up to a factor free of θ, for data drawn at θ0. Otherwise why it is out of reach.
    pub(super) fn volume_limit(&self, volume: &Volume, equation: &Equation, domain: &Domain) -> Result<Expr, String> {
        if volume.norm == Norm::Linf {
            return Err("the limit of its sum of minors is out of reach; try norm = \"l2\"".into());
        }
        let gram = symmetric(self.parameters.len(), |j, r| {
            self.expect(equation, &volume.rows.iter().map(|row| &row[j] * &row[r]).sum(), DataAt::Truth, domain)
        });
        Ok(self.with_calculus(domain, |own| (own.tidy)(&Elimination::new(&gram, own.tidy).determinant().sqrt())))
    }
}
