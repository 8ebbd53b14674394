//! The values of θ that a data set allows, where the support moves with θ.

use std::sync::Arc;

use itertools::Itertools;

use crate::expr::{Expr, Name, Values};
use crate::kernel::{Bounds, Machine, Program};
use crate::numeric::{Axis, Interval, LANES, Row};

#[derive(Clone)]
pub struct Support {
    /// From the columns and θ to what must be positive.
    constraints: Machine,
    /// The same over boxes, unless one holds a root.
    bounds: Option<Arc<[Bounds]>>,
    /// Whether each constraint holds one column, so that only the extreme observations count.
    is_boxed: bool,
}

impl Support {
    pub fn new(constraints: &[Expr], columns: &[Name], theta: Name, known: &Values) -> Self {
        let moving: Vec<Expr> = constraints.iter().filter(|constraint| constraint.has(theta)).cloned().collect();
        let is_boxed =
            moving.iter().all(|constraint| columns.iter().filter(|column| constraint.has(**column)).count() <= 1);
        let names = [columns, &[theta]].concat();
        let bounds = moving.iter().map(|gap| gap.is_closed_form().then(|| Bounds::new(gap, &names, known))).collect();
        Self { constraints: Program::of_names(&names, &moving, known).machine(), bounds, is_boxed }
    }

    /// The observations that decide.
    fn deciding(&self, raw: &[f64]) -> Vec<f64> {
        let width = self.constraints.inputs() - 1;
        let extreme = |pick: fn(f64, f64) -> f64| {
            (0..width).filter_map(move |column| raw.iter().skip(column).step_by(width).copied().reduce(pick))
        };
        if self.is_boxed { extreme(f64::min).chain(extreme(f64::max)).collect() } else { raw.to_vec() }
    }

    /// Every interval of θ that the data allow, by bounds. None where those do not settle it.
    pub fn parts(&self, raw: &[f64], range: Interval) -> Option<Vec<Interval>> {
        const MAX_BOXES: usize = 50_000;
        let (observations, bounds) = (self.deciding(raw), self.bounds.as_ref()?);
        let gaps =
            itertools::iproduct!(observations.chunks(self.constraints.inputs() - 1), bounds.iter()).collect_vec();
        let (mut open, mut allowed) = (vec![(range, gaps)], Vec::new());
        for _ in 0..MAX_BOXES {
            let Some((side, gaps)) = open.pop() else {
                let joined = Interval::joined(allowed.into_iter());
                return Some(joined.filter(|part| part.width() > 16.0 * f64::EPSILON * part.abs().low).collect());
            };
            let halves = side.split().filter(|_| side.abs().high > 1e-290 && side.abs().low < 1e60);
            let over = |(row, gap): &(&[f64], &Bounds)| {
                let theta = if halves.is_some() {
                    side
                } else {
                    Interval::at(side.middle().clamp(-1e61, 1e61).clamp(side.low, side.high))
                };
                gap.sharp(&row.iter().map(|x| Interval::at(*x)).chain([theta]).collect_vec())
            };
            let values = gaps.iter().map(over).collect_vec();
            if values.iter().any(|value| value.high <= 0.0) {
                continue;
            }
            let undecided =
                gaps.into_iter().zip(values).filter(|(_, value)| value.low < 0.0).map(|(gap, _)| gap).collect_vec();
            match halves {
                _ if undecided.is_empty() => allowed.push(side),
                Some([low, high]) => open.extend([(high, undecided.clone()), (low, undecided)]),
                None => {}
            }
        }
        None
    }

    /// The interval around the best point near `guess`. None if the data allow no θ.
    pub fn allowed(&mut self, raw: &[f64], guess: Axis) -> Option<Interval> {
        let (width, range, observations) = (self.constraints.inputs() - 1, guess.range, self.deciding(raw));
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
