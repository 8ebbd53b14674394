//! What quadrature has found of one integral.

use crate::numeric::{Axis, Sums, Trouble, tolerance};

/// `mass` and `error` are in units of exp(`height`).
#[derive(Clone)]
pub struct Integral {
    pub mass: f64,
    pub error: f64,
    /// The integral of the absolute value.
    pub(super) size: f64,
    pub height: f64,
    /// Whether the error is small, or no more than the integrand's own rounding.
    pub(super) is_settled: bool,
    /// Laid over the highest peak. None if the integrand is 0 throughout.
    pub axis: Option<Axis>,
    /// Every peak's place.
    pub peaks: Vec<f64>,
}

impl Integral {
    pub(super) const ZERO: Self =
        Self { mass: 0.0, error: 0.0, size: 0.0, height: 0.0, is_settled: true, axis: None, peaks: Vec::new() };

    /// `noise` is the share of the integrand that is rounding.
    pub(super) fn of(Sums { mass, size, error }: Sums, height: f64, noise: f64) -> Self {
        let error = error + (1e-15 + noise) * size;
        Self {
            mass,
            // An estimate that leaves few digits is itself not to be trusted.
            error: if error < 1e-3 * size { error } else { error + size },
            is_settled: error <= (tolerance::STALLED + 30.0 * noise) * size,
            size,
            height,
            ..Self::ZERO
        }
    }

    fn in_full(&self, part: f64) -> f64 {
        (part.abs().ln() + self.height).exp().copysign(part)
    }

    pub(super) fn negated(self) -> Self {
        Self { mass: -self.mass, ..self }
    }
}

/// The value and its error. What cannot be told from 0 is 0, or an outer integral would chase the noise.
pub fn estimate_of(integral: &Result<Integral, Trouble>) -> [f64; 2] {
    match integral {
        Ok(own) if own.mass.abs() > own.error => [own.mass, own.error].map(|part| own.in_full(part)),
        Ok(own) => [0.0, own.in_full(own.error + own.mass.abs())],
        Err(Trouble::Diverges) => [f64::INFINITY, 0.0],
        Err(_) => [f64::NAN; 2],
    }
}

/// The value alone, where quadrature has settled it.
pub fn value_of(integral: &Result<Integral, Trouble>) -> f64 {
    match integral {
        Ok(own) if own.is_settled => own.in_full(own.mass),
        Err(Trouble::Diverges) => f64::INFINITY,
        _ => f64::NAN,
    }
}
