//! Whether two formulas are the same function.

use crate::algebra::Domain;
use crate::expr::{Binder, End, Expr, Name, Node};
use crate::kernel::{Coordinate, Evaluator, Finding, Grounds, Region, Wanted};
use crate::model::Frame;
use crate::numeric::{Interval, tolerance};

/// The ranges over which a formula must hold: of θ, θ0, the constants that have one, and the unknowns.
pub fn whole_region(frame: &Frame, unknowns: &[(Name, Interval)]) -> Region {
    let mut region = frame.region();
    let own = region.coordinates.iter().zip(&frame.parameters);
    let truths: Vec<Coordinate> =
        own.map(|(own, parameter)| Coordinate { name: parameter.truth, ..own.clone() }).collect();
    region.conditions.extend(frame.conditions.iter().map(|condition| condition.with_all(&frame.truths())));
    let unknowns = unknowns.iter().map(|(name, range)| Coordinate::new(*name, *range, &[]));
    region.coordinates.extend(truths.into_iter().chain(frame.free_constants()).chain(unknowns));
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
    undefined.next().unwrap_or_else(|| region.never_negative(&margin).only_seen(region))
}

/// Finds again what text does not keep: the inner integrals that either tail gives, since over the outer range they are 0.
pub fn with_tails(expr: &Expr, frame: &Frame) -> Expr {
    expr.rewrite(&mut |outer| {
        let Node::Bind(Binder::Integral, u, [body, from, to]) = outer.node() else { return None };
        let range = Interval::new(from.value(&frame.values), to.value(&frame.values));
        let marked = with_tails(body, frame).rewrite(&mut |inner| {
            let Node::Bind(Binder::Integral, t, [body, low, high]) = inner.node() else { return None };
            let others = body.names().into_iter().map(|name| (name, range.point(0.3).0));
            let mut at = Evaluator::new(others.chain(frame.values_at(&frame.points[0])).collect());
            let mut whole = |body: &Expr| at.value(&body.integral(*t, from, to));
            (low == from && high.as_name() == Some(*u) && whole(body).abs() < 1e-9 * whole(&body.abs()))
                .then(|| body.bind(Binder::Tail { end: End::new(range.high) }, *t, low, high))
        });
        Some(marked.integral(*u, from, to))
    })
}
