//! The values of θ that a data set allows, where the support moves with θ.

use itertools::Itertools;

use crate::expr::{Expr, Name, Values};
use crate::kernel::{Machine, Program};
use crate::numeric::{Axis, Interval, LANES, Row};

#[derive(Clone)]
pub struct Support {
    /// From the columns and θ to what must be positive.
    constraints: Machine,
    /// Whether each constraint holds one column, so that only the extreme observations count.
    is_boxed: bool,
}

impl Support {
    pub fn new(constraints: &[Expr], columns: &[Name], theta: Name, known: &Values) -> Self {
        let moving: Vec<Expr> = constraints.iter().filter(|constraint| constraint.has(theta)).cloned().collect();
        let is_boxed =
            moving.iter().all(|constraint| columns.iter().filter(|column| constraint.has(**column)).count() <= 1);
        Self { constraints: Program::of_names(&[columns, &[theta]].concat(), &moving, known).machine(), is_boxed }
    }

    /// The interval around the best point near `guess`. None if the data allow no θ.
    pub fn allowed(&mut self, raw: &[f64], guess: Axis) -> Option<Interval> {
        let (width, range) = (self.constraints.inputs() - 1, guess.range);
        let extreme = |pick: fn(f64, f64) -> f64| {
            (0..width).filter_map(move |column| raw.iter().skip(column).step_by(width).copied().reduce(pick))
        };
        let corners: Vec<f64> = extreme(f64::min).chain(extreme(f64::max)).collect();
        let observations = if self.is_boxed { &corners } else { raw };
        let mut margins = |theta: &Row| {
            let mut least = Row::splat(f64::INFINITY);
            self.constraints.set(width, theta);
            for observation in observations.chunks(width) {
                self.constraints
                    .call(observation)
                    .outputs()
                    .for_each(|gap| least.update(|lane, least| least.min(gap[lane])));
            }
            least
        };
        let between = |low: f64, high: f64| Row::from_fn(|lane| low + (high - low) * lane as f64 / (LANES - 1) as f64);

        let limits = guess.limits();
        let mut v = between(limits.low, limits.high);
        v[LANES / 2] = 0.0;
        v.sort_by(f64::total_cmp);
        let scanned = guess.points(&v).0;
        let found = margins(&scanned);
        // A narrow interval may lie between the points scanned, so each local maximum of the margin is zoomed in on.
        let zoom = |mut best: usize| {
            let (mut points, mut found) = (scanned, found);
            for _ in 0..60 {
                if found[best] > 0.0 && range.contains(points[best]) {
                    return Some(points[best]);
                }
                points = between(points[best.saturating_sub(1)], points[(best + 1).min(LANES - 1)]);
                found = margins(&points);
                best = (0..LANES).max_by(|a, b| found[*a].total_cmp(&found[*b]))?;
            }
            None
        };
        let is_top = |lane: &usize| {
            found[*lane] >= found[lane.saturating_sub(1)] && found[*lane] >= found[(lane + 1).min(LANES - 1)]
        };
        let inside = (0..LANES).filter(is_top).sorted_by(|a, b| found[*b].total_cmp(&found[*a])).find_map(zoom)?;
        let ends = [(range.low, -1.0), (range.high, 1.0)].map(|(end, direction)| {
            let outward = |a: &f64, b: &f64| (direction * a).total_cmp(&(direction * b));
            let with_margin =
                |wanted: bool| (0..LANES).filter(move |lane| (found[*lane] > 0.0) == wanted).map(|lane| scanned[lane]);
            let mut near = with_margin(true).chain([inside]).max_by(outward).unwrap_or(inside);
            let Some(mut far) = with_margin(false).filter(|point| outward(point, &near).is_gt()).min_by(outward) else {
                return end;
            };
            while (far - near).abs() > 4.0 * f64::EPSILON * near.abs().max(1e-290) {
                let points = between(near, far);
                let first_out = margins(&points).iter().position(|margin| *margin <= 0.0).unwrap_or(LANES - 1).max(1);
                (near, far) = (points[first_out - 1], points[first_out]);
            }
            near
        });
        Some(Interval::new(ends[0], ends[1]))
    }
}
