//! A Jacobian matters only up to a positive factor that is free of the parameter.

use super::{Form, Jacobian};
use crate::expr::{Expr, Name};

impl Jacobian {
    /// J_n without such factors. The normal form may leave a sign in one of them, and that is kept.
    /// So is a factor that is 0 where every value is censored.
    pub fn without_fixed_factors(&self, whole: &Expr, parameters: &[Name]) -> Expr {
        let censors = if let Form::Terms(terms) = &self.form { &terms.equation.censors[..] } else { &[] };
        let is_kept = |factor: &Expr| factor.has_any(parameters) || censors.iter().any(|own| factor.has(own.status));
        let (varying, fixed) = whole.split_factors(is_kept);
        match self.domain.sign(&fixed).or_else(|| self.domain.sign(&varying)) {
            Some(sign) => varying * sign,
            None => varying.abs(),
        }
    }
}
