//! Whether two formulas are the same function.

use rand::{RngExt, SeedableRng};

use crate::algebra::Domain;
use crate::expr::{Expr, Name, Values};
use crate::format::significant;
use crate::model::{Frame, Generator};
use crate::numeric::{Interval, tolerance};

pub enum Comparison {
    Proved,
    Seen,
    /// The worst point found, and the two values there.
    Differs(Vec<(Name, f64)>, [f64; 2]),
}

/// Compares over the ranges of θ, θ0, the constants and the unknowns, wherever `derived` is finite.
pub fn compare(
    derived: &Expr,
    other: &Expr,
    frame: &Frame,
    unknowns: &[(Name, Interval)],
    domain: &Domain,
) -> Comparison {
    let fixed: Vec<(Name, Expr)> = frame
        .exact
        .iter()
        .filter(|(name, _)| !frame.constants.iter().any(|constant| constant.name == *name && constant.range.is_some()))
        .cloned()
        .collect();
    if domain.simplify(&(derived - other).with_all(&fixed)).is_zero() {
        return Comparison::Proved;
    }
    let constants = frame.constants.iter().filter_map(|constant| Some((constant.name, constant.range?)));
    let ranges = [(frame.theta(), frame.range()), (frame.truth, frame.range())]
        .into_iter()
        .chain(constants)
        .chain(unknowns.iter().copied());
    let ranges: Vec<(Name, Interval)> =
        ranges.filter(|(name, _)| *name == frame.theta() || derived.has(*name) || other.has(*name)).collect();
    let trials = if derived.is_closed_form() && other.is_closed_form() { 600 } else { 24 };
    let mut generator = Generator::seed_from_u64(3);
    let mut worst = (0.0, Comparison::Seen);
    for trial in 0..trials {
        // Ever farther out, while the other names stay at their values in every third trial.
        let reach = 1.0 + 6.0 * f64::from(trial) / f64::from(trials);
        let mut pick = |&(name, range): &(Name, Interval)| {
            let exact = range
                .point(generator.random_range(-1.0..1.0) * if name == frame.theta() { reach } else { reach / 2.0 })
                .0;
            let round = significant(exact, 3).parse().ok().filter(|round| range.contains(*round)).unwrap_or(exact);
            (name, frame.values.get(&name).copied().filter(|_| trial % 3 == 0).unwrap_or(round))
        };
        let mut point: Vec<(Name, f64)> = ranges.iter().map(&mut pick).collect();
        if let Some(theta) = frame.parameters[0].points.get(trial as usize / 3).filter(|_| trial % 3 == 0) {
            point[0].1 = *theta;
        }
        let values: Values = frame.values.clone().into_iter().chain(point.iter().copied()).collect();
        let (ours, theirs) = (derived.value(&values), other.value(&values));
        let gap = if theirs.is_finite() {
            (ours - theirs).abs()
        } else if reach < 3.0 {
            f64::MAX
        } else {
            0.0
        };
        let allowed = tolerance::ZERO * (1.0 + ours.abs()) * if reach < 4.0 { 1.0 } else { 100.0 };
        if ours.is_finite() && gap > allowed && gap > worst.0 {
            worst = (gap, Comparison::Differs(point, [ours, theirs]));
        }
    }
    worst.1
}
