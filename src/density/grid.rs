//! H and its quantiles for 64 data sets on one grid of Gauss panels, with a guard that flags those it cannot serve.

use super::adaptive::Accuracy;
use super::answers::Answers;
use super::panel::{PANEL, RULE, Rule, Shape, keep_shape};
use crate::numeric::lanes::{bits, vectorized};
use crate::numeric::{Axis, LANES, Real, Row};

/// Turns a panel's roughness into a share of the error allowed. The constants are calibrated against adaptive quadrature.
#[derive(Clone, Copy)]
pub struct Guard {
    /// For roughness as such.
    plain: f64,
    /// For roughness that is large beside the panel's own mass, which may hide a peak.
    unresolved: f64,
    /// For the mass beyond an end.
    tail: f64,
}

impl Guard {
    pub fn new(accuracy: Accuracy, is_kinked: bool, may_hide_peaks: bool) -> Self {
        let allowed = if is_kinked { accuracy.kinked } else { accuracy.smooth };
        let smooth_limit = 3e-3 * (allowed / 1e-6).powf(0.45);
        let limit = if is_kinked { smooth_limit.min(8.0 * allowed) } else { smooth_limit };
        Self {
            plain: 1.0 / limit,
            unresolved: if may_hide_peaks { 8.0 } else { 0.02 } / allowed,
            tail: if may_hide_peaks { 100.0 } else { 5.0 } / accuracy.smooth,
        }
    }
}

#[derive(Clone)]
pub struct Grid {
    axis: Axis,
    /// In the axis's coordinate. One of them is 0, which is θ0.
    pub edges: Vec<f64>,
    guards: Vec<Guard>,
    /// By candidate, then by panel.
    masses: Vec<Row>,
    /// The same, if quantiles are wanted.
    shapes: Vec<Shape>,
    /// By candidate: the errors of the low tail, of each panel, and of the high tail.
    errors: Vec<Row>,
    /// By candidate: what makes those below θ0, and those above it, shares of the error allowed.
    weights: Vec<[Row; 2]>,
    totals: Vec<Row>,
    /// For the candidate in hand, the mass below each panel.
    reached: Vec<Row>,
    /// A smaller total is lost in the precision that the panels were closed in.
    least_total: f64,
    levels: Vec<f64>,
}

impl Grid {
    pub fn new(axis: Axis, edges: Vec<f64>, guards: Vec<Guard>, levels: &[f64]) -> Self {
        let (panels, candidates) = (edges.len() - 1, guards.len());
        Self {
            shapes: vec![[Row::filled(0.0); PANEL]; if levels.is_empty() { 0 } else { candidates * panels }],
            masses: vec![Row::ZERO; candidates * panels],
            errors: vec![Row::ZERO; candidates * (panels + 2)],
            weights: vec![[Row::ZERO; 2]; candidates],
            totals: vec![Row::ZERO; candidates],
            reached: vec![Row::ZERO; panels],
            least_total: 0.0,
            levels: levels.to_vec(),
            axis,
            edges,
            guards,
        }
    }

    /// Each node's place, and half the width of its panel there, by which a density is to be multiplied.
    pub fn nodes(&self) -> Vec<(f64, f64)> {
        let node = |ends: &[f64], u: f64| {
            let (place, slope) = self.axis.point(ends[0] + (ends[1] - ends[0]) * (u + 1.0) / 2.0);
            (place, slope * ((ends[1] - ends[0]) / 2.0))
        };
        self.edges.windows(2).flat_map(|ends| RULE.nodes.map(|u| node(ends, u))).collect()
    }

    pub fn candidates(&self) -> usize {
        self.guards.len()
    }

    /// The first node above θ0.
    pub fn middle(&self) -> usize {
        self.edges.iter().position(|edge| *edge == 0.0).unwrap_or(0) * PANEL
    }

    /// Takes in a candidate's densities in a panel.
    #[inline(always)]
    pub fn close<T: Real>(&mut self, candidate: usize, panel: usize, density: &[Row<T>; PANEL]) {
        let (rule, panels, guard) = (&*RULE, self.edges.len() - 1, self.guards[candidate]);
        let ([masses, own], errors) = (summarize(rule, guard, density), &mut self.errors[candidate * (panels + 2)..]);
        (self.masses[candidate * panels + panel], errors[panel + 1]) = (masses.to(), own.to());
        self.least_total = 1e20 * T::TINY.wide();
        if let Some(shape) = self.shapes.get_mut(candidate * panels + panel) {
            keep_shape(density, &masses, shape);
        }
        let weight = guard.tail * (rule.nodes[1] - rule.nodes[0]);
        for (is_end, place, outer, inner) in
            [(panel == 0, 0, 0, 1), (panel + 1 == panels, panels + 1, PANEL - 1, PANEL - 2)]
        {
            if is_end {
                let (outer, inner) = (&density[outer], &density[inner]);
                errors[place].set(|lane| weight * beyond(outer[lane], inner[lane]).wide());
            }
        }
    }

    /// Fills and closes every panel, from each candidate's densities at all the nodes.
    pub fn take(&mut self, densities: &[Vec<Row>]) {
        take(self, densities);
    }

    /// Fills in the answers from the closed panels, and returns a bit for each lane that the guard flags.
    pub fn conclude(&mut self, answers: &mut Answers) -> u64 {
        let flags = judge(self, answers);
        for candidate in (0..self.totals.len()).filter(|_| !self.levels.is_empty()) {
            accumulate(&self.masses[candidate * self.reached.len()..], &mut self.reached);
            for (index, level) in (candidate * self.levels.len()..).zip(&self.levels) {
                answers.quantiles[index] =
                    self.axis.points(&quantile(self, candidate, &answers.levels(candidate, *level))).0;
            }
        }
        flags
    }

    /// Where a flagged lane's largest error lies: 0 for the low tail, then the panels from 1, then the high tail.
    pub fn blame(&self, lane: usize) -> usize {
        let places = self.edges.len() + 1;
        let side = |index: usize| usize::from(index % places > self.middle() / PANEL);
        let share = |index: usize| self.errors[index][lane] * self.weights[index / places][side(index)][lane];
        (0..self.errors.len())
            .filter(|index| !share(*index).is_nan())
            .max_by(|a, b| share(*a).total_cmp(&share(*b)))
            .map_or(usize::MAX, |index| index % places)
    }
}

vectorized! {
    fn take(grid: &mut Grid, densities: &[Vec<Row>]) {
        for (candidate, own) in densities.iter().enumerate() {
            for (panel, density) in own.as_chunks().0.iter().enumerate() {
                grid.close(candidate, panel, density);
            }
        }
    }
}

/// The sum of a geometric tail, from its first term and the one before.
#[inline(always)]
pub fn beyond<T: Real>(outer: T, inner: T) -> T {
    let fall = T::one() - outer / (inner + T::TINY);
    outer / if fall > T::of(0.002) { fall } else { T::of(0.002) }
}

/// The masses, and their errors as shares of what is allowed.
#[inline(always)]
fn summarize<T: Real>(rule: &Rule, guard: Guard, density: &[Row<T>; PANEL]) -> [Row<T>; 2] {
    let [mut masses, mut errors] = [Row::filled(0.0); 2];
    for lane in 0..LANES {
        let (mass, ratio) = rule.summarize(density, lane);
        masses[lane] = mass;
        errors[lane] = mass * ratio * (ratio * ratio).mul_add(T::of(guard.unresolved), T::of(guard.plain));
    }
    [masses, errors]
}

#[inline(always)]
fn sum_of(rows: &[Row]) -> Row {
    let mut total = Row::ZERO;
    for row in rows {
        total.update(|lane, sum| sum + row[lane]);
    }
    total
}

vectorized! {
    fn judge(grid: &mut Grid, answers: &mut Answers) -> u64 {
        let (panels, middle) = (grid.edges.len() - 1, grid.edges.iter().position(|edge| *edge == 0.0).unwrap_or(0));
        let mut worst = Row::ZERO;
        for (candidate, total) in grid.totals.iter_mut().enumerate() {
            let (below, above) = grid.masses[candidate * panels..][..panels].split_at(middle);
            let (below, above) = (sum_of(below), sum_of(above));
            total.set(|lane| below[lane] + above[lane]);
            let share = Row::from_fn(|lane| 1.0 / total[lane]);
            answers.below[candidate].set(|lane| below[lane] * share[lane]);
            answers.above[candidate].set(|lane| above[lane] * share[lane]);
            // An error on one side of θ0 moves H in proportion to the mass on the other. The panels' errors are independent.
            let (least, mut squares) = (if grid.levels.is_empty() { 0.1 } else { 0.6 }, Row::ZERO);
            let sides = grid.errors[candidate * (panels + 2)..][..panels + 2].split_at(middle + 1);
            for (side, (errors, other)) in [(sides.0, &answers.above[candidate]), (sides.1, &answers.below[candidate])].into_iter().enumerate() {
                let weight = Row::from_fn(|lane| share[lane] * if other[lane] > least { other[lane] } else { least });
                for error in errors {
                    squares.update(|lane, sum| (error[lane] * weight[lane]).mul_add(error[lane] * weight[lane], sum));
                }
                grid.weights[candidate][side].set(|lane| weight[lane]);
            }
            worst.update(|lane, worst| if (squares[lane] < 1.0) & (total[lane] > grid.least_total) & (total[lane] < 1e200) { worst } else { 1.0 });
        }
        bits(|lane| worst[lane] > 0.0)
    }
}

vectorized! {
    fn accumulate(masses: &[Row], reached: &mut [Row]) {
        let mut total = Row::ZERO;
        for (reached, mass) in reached[1..].iter_mut().zip(masses) {
            for lane in 0..LANES {
                total[lane] += mass[lane];
                reached[lane] = total[lane];
            }
        }
    }
}

vectorized! {
    /// In the axis's coordinate. A level that is NaN gives the median.
    fn quantile(grid: &Grid, candidate: usize, levels: &Row) -> Row {
        let (panels, total) = (grid.edges.len() - 1, &grid.totals[candidate]);
        let (masses, shapes) = (&grid.masses[candidate * panels..][..panels], &grid.shapes[candidate * panels..][..panels]);
        let levels = Row::from_fn(|lane| if levels[lane].is_nan() { 0.5 } else { levels[lane] });
        let (wanted, mut panel) = (Row::from_fn(|lane| levels[lane] * total[lane]), [0usize; LANES]);
        for reached in &grid.reached[1..] {
            for lane in 0..LANES {
                panel[lane] += usize::from(reached[lane] < wanted[lane]);
            }
        }
        let mut shape = [Row([0f32; LANES]); PANEL];
        let [mut start, mut end, mut mass, mut left] = [wanted; 4];
        for lane in 0..LANES {
            let index = panel[lane];
            (start[lane], end[lane], mass[lane]) = (grid.edges[index], grid.edges[index + 1], masses[index][lane]);
            left[lane] -= grid.reached[index][lane];
            for (value, own) in shape.iter_mut().zip(&shapes[index]) {
                value[lane] = own[lane];
            }
        }
        let (mut shares, mut slack) = (Row([0f32; LANES]), Row([0f32; LANES]));
        for lane in 0..LANES {
            let (share, tail) = (mass[lane].recip(), if levels[lane] < 0.5 { levels[lane] } else { 1.0 - levels[lane] });
            (shares[lane], slack[lane]) = ((left[lane] * share) as f32, (4e-3 * tail * total[lane] * share) as f32);
        }
        let u = RULE.invert(&shape, &shares, &slack);
        Row::from_fn(|lane| start[lane] + (end[lane] - start[lane]) * (f64::from(u[lane]) + 1.0) / 2.0)
    }
}
