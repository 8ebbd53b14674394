//! How soon the expansion is likely to hold, as a pilot sees it.

use itertools::Itertools;

use super::pilot::{Direction, Pilot};
use crate::expr::Expr;
use crate::model::Interest;
use crate::numeric::Interval;

/// No ladder need start lower than this for each parameter.
pub const LEAST_SIZE: usize = 24;

/// A place in the parameter space past which the density is not what the expansion takes it for.
#[derive(Clone)]
pub struct Edge {
    pub name: String,
    /// Its distance from θ0, in standard errors of one observation.
    pub clearance: f64,
    /// How far one observation's log-likelihood has fallen there.
    fall: f64,
}

pub struct Outlook {
    /// A sample size from which the expansion is likely to hold. It grows with the scores' skewness, the curvature's
    /// noise and the nearness of an edge.
    pub first: usize,
    pub nearest: Edge,
}

impl Outlook {
    pub fn new(pilot: &Pilot, interest: &Interest) -> Self {
        let (frame, log_density) = (&pilot.model.frame, &pilot.model.equation.log_density);
        let breaks = pilot.gradient(&interest.value).into_iter().flat_map(|own| own.breaks(&frame.parameter_names()));
        let breaks = breaks.unique().filter(|gap| frame.domain.sign(gap).is_none());
        let edges = (0..pilot.truth.len())
            .map(|index| Edge::of_range(pilot, index))
            .chain(frame.conditions.iter().map(|gap| Edge::of_zero(pilot, gap, "an edge of the parameter space")))
            .chain(breaks.map(|gap| Edge::of_zero(pilot, &gap, "a pole or a kink of the interest")))
            .collect_vec();
        let sizes = pilot.axes.column_iter().map(Direction::from).flat_map(|axis| {
            let score = pilot.along(log_density, &axis);
            let skewness = pilot.values(&score).map(|value| value.powi(3)).mean();
            [4.0 * skewness * skewness, 3.0 * pilot.values(&pilot.along(&score, &axis)).variance()]
        });
        let first = sizes
            .chain(edges.iter().map(|edge| 16.0 / edge.fall))
            .fold((LEAST_SIZE * pilot.truth.len()) as f64, f64::max)
            .min(4000.0);
        let nearest = edges.into_iter().reduce(|a, b| if b.clearance < a.clearance { b } else { a });
        Self { first: first as usize / 8 * 8, nearest: nearest.expect("there is a parameter") }
    }
}

impl Edge {
    /// The ends of one parameter's range. The likelihood may level off toward one, and must have died away by then.
    fn of_range(pilot: &Pilot, index: usize) -> Self {
        let (frame, log_density) = (&pilot.model.frame, &pilot.model.equation.log_density);
        let (parameter, theta, error) = (&frame.parameters[index], pilot.truth[index], pilot.axes.row(index).norm());
        let range = parameter.range;
        let room = (theta - range.low).min(range.high - theta);
        // The other parameters can make up for a part of any move, and this share of it is left.
        let share = (error * pilot.values(&log_density.diff(parameter.name)).variance().sqrt()).recip().min(1.0);
        let heights = |point: &[f64]| pilot.values(&pilot.at(log_density, point));
        let (here, mut point) = (heights(pilot.truth), pilot.truth.to_vec());
        let name = format!("an end of the range of `{}`", parameter.name);
        let mut edge = Self { name, clearance: room / error, fall: f64::INFINITY };
        for step in [-6.0, 6.0].into_iter().filter(|_| range != Interval::LINE) {
            point[index] = range.point(range.to_line(theta) + step).0;
            if frame.contains(&point) {
                let falls = (&here - heights(&point)) * share;
                let least = ((point[index] - theta).abs().min(room) / error).powi(2) / 50.0;
                edge.clearance = edge.clearance.min(falls.norm() / (falls.len() as f64).sqrt());
                edge.fall = edge.fall.min((share * falls.mean().abs()).max(least));
            }
        }
        edge
    }

    /// Where a function of the parameters is 0.
    fn of_zero(pilot: &Pilot, gap: &Expr, name: &str) -> Self {
        let clearance = gap.value(&pilot.model.frame.values_at(pilot.truth)).abs() / pilot.rises(gap).norm();
        Self { name: name.into(), clearance, fall: clearance * clearance / 2.0 }
    }
}
