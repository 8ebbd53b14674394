//! The information, as the covariance of difference quotients of the log density.

use itertools::Itertools;

use crate::evidence::cumulants::Monomials;
use crate::evidence::pilot::{Pilot, combined};
use crate::expr::{Expr, Name, Table};
use crate::numeric::Interval;

/// Its determinant at a point and over a design, up to a factor that depends on the pilot alone. Steps of two lengths give its error.
pub fn determinant(pilot: &Pilot, design: &Table, point: &[f64], strides: &[f64]) -> Interval {
    let (equation, frame, count) = (&pilot.model.equation, &pilot.model.frame, point.len());
    let (draws, columns) = equation.recorded();
    let mut known = frame.values_at(point);
    let mut named = |value: f64| {
        let name = Name::from(&format!("@number {}", known.len()));
        known.insert(name, value);
        Expr::sym(name)
    };
    let mut scores = Vec::new();
    for parts in [300.0, 1200.0] {
        let quotient = |(theta, middle, stride): (Name, &f64, &f64)| {
            let [low, high] = [middle - stride / parts, middle + stride / parts];
            let [low, high, scale] = [low, high, 1.0 / (high - low)].map(&mut named);
            let terms = equation.log_density.terms().iter().filter(|term| term.has(theta));
            let difference = |term: &Expr| (term.with(theta, &high) - term.with(theta, &low)) * &scale;
            terms.map(difference).sum::<Expr>().with_all(&columns)
        };
        let quotients = itertools::izip!(frame.parameter_names(), point, strides).map(quotient).collect_vec();
        // Along the pilot's axes it is about the identity, as the quadrature's absolute tolerance needs.
        scores.extend(pilot.axes.column_iter().map(|axis| combined(&quotients, axis)));
    }
    let pairs = Monomials::pairs(2 * count);
    let cumulants = pairs.cumulants_over(design, &scores, &draws, &known, 1e-5);
    let [coarse, fine] = [0..count, count..2 * count].map(|own| pairs.covariance(&cumulants, own));
    let errors = fine.map(|entry| 3e-4 * entry.abs().max(0.1));
    let share = fine.clone().try_inverse().map_or(f64::NAN, |inverse| inverse.abs().dot(&errors));
    let [coarse, fine] = [coarse.determinant(), fine.determinant()];
    Interval::around(fine, 3.0 * (coarse - fine).abs() + share * fine.abs())
}
