//! A Jacobian matters only up to a positive factor that is free of the parameter.

use super::Jacobian;
use crate::expr::{Expr, Name};

impl Jacobian {
    /// J_n without such factors. The normal form may leave a sign in one of them, and that is kept.
    pub fn without_fixed_factors(&self, whole: &Expr, parameters: &[Name]) -> Expr {
        let (varying, fixed) = whole.split_factors(|factor| factor.has_any(parameters));
        match self.domain.sign(&fixed).or_else(|| self.domain.sign(&varying)) {
            Some(sign) => varying * sign,
            None => varying.abs(),
        }
    }
}
