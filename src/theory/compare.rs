//! Whether two formulas are the same function.

use crate::algebra::Domain;
use crate::expr::{Expr, Name};
use crate::kernel::{Coordinate, Evaluator, Finding, Grounds, Region, Wanted};
use crate::model::Frame;
use crate::numeric::{Interval, tolerance};

/// The ranges over which a formula must hold: of θ, θ0, the constants that have one, and the unknowns.
pub fn whole_region(frame: &Frame, unknowns: &[(Name, Interval)]) -> Region {
    let mut region = frame.region();
    let truth = Coordinate { name: frame.truth, ..region.coordinates[0].clone() };
    let unknowns = unknowns.iter().map(|(name, range)| Coordinate::new(*name, *range, &[]));
    region.coordinates.extend([truth].into_iter().chain(frame.free_constants()).chain(unknowns));
    region
}

/// Compares wherever `derived` is defined. A gap counts against the sizes of `derived` and of `floor`.
pub fn compare(derived: &Expr, other: &Expr, floor: &Expr, region: &Region, frame: &Frame, domain: &Domain) -> Finding {
    let mut fixed = frame.exact.clone();
    fixed.retain(|(name, _)| region.coordinates.iter().all(|own| own.name != *name));
    let [derived, other, floor] = [derived, other, floor].map(|expr| expr.with_all(&fixed));
    let (plain, tidy) = (&derived - &other, domain.simplify(&(&derived - &other)));
    if tidy.is_zero() {
        return Finding::Holds(Grounds::Proved);
    }
    let gap = if tidy.size() < 2 * plain.size() { tidy } else { plain };
    let is_derived = |finding: &Finding| matches!(finding, Finding::Fails(point) if Evaluator::new(point.clone()).estimate(&derived, Wanted::SIGN).is_ok());
    let needs = if derived.is_zero() { Vec::new() } else { other.needs() };
    let mut undefined = needs.into_iter().map(|need| region.never_negative(&need)).filter(is_derived);
    let margin = (derived.abs() + floor) * Expr::decimal(tolerance::ZERO) - gap.abs();
    undefined.next().unwrap_or_else(|| region.never_negative(&margin).as_seen(region))
}
