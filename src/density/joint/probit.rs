//! An interest that is a normal chance, such as that of a strength exceeding a stress, is integrated in its argument.
//!
//! That can often be solved for a parameter, where the interest itself would need a root at every node.

use crate::expr::{Expr, Func, Name, Values};
use crate::model::{Frame, Interest};
use crate::numeric::special::{normal_cdf, normal_density, normal_quantile};

/// The interest is `low + width·Φ(z)`.
#[derive(Clone, Copy)]
pub struct Probit {
    low: f64,
    width: f64,
}

impl Probit {
    /// With z as an interest, if the interest has this form.
    pub fn of(interest: &Interest, frame: &Frame) -> Option<(Self, Interest)> {
        let (value, names, chance) = (frame.settle(&interest.value), frame.parameter_names(), Name::from("@chance"));
        let calls = value.find(|part| part.has_any(&names) && part.argument_of(Func::Erf).is_some());
        let complements = value.find(|part| part.has_any(&names) && part.argument_of(Func::Erfc).is_some());
        let (call, argument, in_chance) = match (&calls[..], &complements[..]) {
            ([call], []) => (call, call.argument_of(Func::Erf)?.clone(), Expr::sym(chance) * 2 - 1),
            ([], [call]) => (call, -call.argument_of(Func::Erfc)?, Expr::sym(chance) * 2),
            _ => return None,
        };
        let line = Some(value.replace(call, &in_chance)).filter(|line| !line.has_any(&names))?;
        let [start, slope] = &line.coefficients(chance, 1)?[..] else { return None };
        let [start, slope] = [start, slope].map(|number| number.value(&Values::new()));
        let z = argument * Expr::int(2).sqrt() * if slope > 0.0 { 1 } else { -1 };
        Some((
            Self { low: start + slope.min(0.0), width: slope.abs() },
            Interest::of_function(interest.name, &z, frame)?,
        ))
    }

    /// The interest, and its derivative.
    pub fn value(self, z: f64) -> (f64, f64) {
        (self.low + self.width * normal_cdf(z), self.width * normal_density(z))
    }

    pub fn argument(self, value: f64) -> f64 {
        normal_quantile(((value - self.low) / self.width).clamp(0.0, 1.0))
    }
}
