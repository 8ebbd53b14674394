//! Open intervals, and the map that opens one onto the whole line.

use super::lanes::{Row, exp, vectorized};
use super::roots;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const LINE: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    pub const POSITIVE: Self = Self::new(0.0, f64::INFINITY);
    pub const UNIT: Self = Self::new(0.0, 1.0);

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub fn contains(self, x: f64) -> bool {
        self.low < x && x < self.high
    }

    /// The identity, a logarithm or a logit, by which ends are finite.
    pub fn to_line(self, x: f64) -> f64 {
        match (self.low.is_finite(), self.high.is_finite()) {
            (false, false) => x,
            (true, false) => (x - self.low).ln(),
            (false, true) => -(self.high - x).ln(),
            (true, true) => ((x - self.low) / (self.high - x)).ln(),
        }
    }

    /// The point that `t` stands for, and its derivative in `t`.
    #[inline(always)]
    pub fn point(self, t: f64) -> (f64, f64) {
        // Selections in place of branches, so that a loop over this vectorizes.
        let (has_low, has_high) = (self.low.is_finite(), self.high.is_finite());
        let from_low = has_low & (!has_high | (t < 0.0));
        let odds = exp(if from_low { t } else { -t });
        let share = if has_low & has_high { 1.0 / (1.0 + odds) } else { 1.0 };
        let gap = odds * share * if has_low & has_high { self.high - self.low } else { 1.0 };
        let x = if from_low { self.low + gap } else { self.high - gap };
        if has_low | has_high { (x, gap * share) } else { (t, 1.0) }
    }

    pub fn points(self, t: &Row) -> (Row, Row) {
        if self == Self::LINE { (*t, Row::splat(1.0)) } else { points(self, t) }
    }

    /// The logarithm of that derivative at the point `x`, up to a constant.
    pub fn log_stretch(self, x: f64) -> f64 {
        [x - self.low, self.high - x].into_iter().filter(|gap| gap.is_finite()).map(f64::ln).sum()
    }

    /// The point, where an infinite `t` stands for an end.
    pub fn end_or_point(self, t: f64) -> f64 {
        if t.is_infinite() { if t > 0.0 { self.high } else { self.low } } else { self.point(t).0 }
    }

    /// Where a rising function crosses 0, as [`Self::solve_all`] finds it.
    pub fn solve(self, start: f64, stride: f64, width: f64, mut f: impl FnMut(f64) -> f64) -> f64 {
        let reach = self.reach();
        let (start, mut last) = (start.clamp(reach.low + 1e-3, reach.high - 1e-3), start);
        let found = roots::rising_one(start, stride, width, |t| {
            last = t;
            if reach.contains(t) { f(self.point(t).0) } else { f64::NAN }
        });
        match found.is_infinite() {
            true => self.points_found([start, last, found].map(Row::splat), |x| Row::splat(f(x[0])))[0],
            false => self.point(found).0,
        }
    }

    /// Where rising functions cross 0, searching on the line as [`roots::rising`] does. `f` gives slopes on the line.
    /// An end if a function levels off short of 0, and NaN if it stops being defined while still on its way.
    pub fn solve_all(self, start: &Row, stride: &Row, width: f64, mut f: impl FnMut(&Row) -> [Row; 2]) -> Row {
        let reach = self.reach();
        let (start, mut last) = (Row(start.map(|t| t.clamp(reach.low + 1e-3, reach.high - 1e-3))), *start);
        let found = roots::rising(&start, stride, width, |t| {
            let [values, slopes] = f(&self.points(&Row(t.map(|t| t.clamp(reach.low, reach.high)))).0);
            last = *t;
            [Row::from_fn(|lane| if reach.contains(t[lane]) { values[lane] } else { f64::NAN }), slopes]
        });
        self.points_found([start, last, found], |x| f(x)[0])
    }

    /// From where searches on the line started, last looked, and ended.
    fn points_found(self, [start, last, found]: [Row; 3], mut f: impl FnMut(&Row) -> Row) -> Row {
        let reach = self.reach();
        let points = Row(found.map(|t| self.end_or_point(t)));
        if !found.iter().any(|t| t.is_infinite()) {
            return points;
        }
        let edge = Row(last.map(|t| t.clamp(reach.low, reach.high)));
        let [before, after] = [0.8, 0.99]
            .map(|share| f(&self.points(&Row::from_fn(|lane| start[lane] + share * (edge[lane] - start[lane]))).0));
        Row::from_fn(|lane| {
            let has_levelled = (after[lane] - before[lane]).abs() <= 0.01 * after[lane].abs() + 1e-6;
            let is_at_end = (self.point(edge[lane]).0 / points[lane] - 1.0).abs() < 1e-14;
            if found[lane].is_finite() || has_levelled || is_at_end { points[lane] } else { f64::NAN }
        })
    }

    /// Without the ends that are so many `width`s from `x` that the map to the line would only cost digits.
    pub fn seen_from(self, x: f64, width: f64) -> Self {
        let seen = |end: f64| if (end - x).abs() > 1e5 * width { f64::INFINITY.copysign(end - x) } else { end };
        Self::new(seen(self.low), seen(self.high))
    }

    /// How far along the line a point can still be told from the interval's ends.
    pub fn reach(self) -> Interval {
        const FAR: f64 = 1e60;
        let inset = |end: f64, inward: f64| {
            if end.is_finite() { end + inward * (end.abs() * 4e-16).max(1e-290) } else { -inward * FAR }
        };
        let ends = [inset(self.low, 1.0), inset(self.high, -1.0)].map(|x| self.to_line(x));
        Interval::new(ends[0], ends[1])
    }

    /// Irregular points from the middle of the interval outward.
    pub fn probes(self) -> impl Iterator<Item = f64> {
        const SPREAD: [f64; 15] =
            [0.37, -0.61, 1.13, -1.29, 0.08, 1.87, -2.09, 0.74, -0.23, 2.71, -2.93, 3.59, -3.77, 4.61, -4.83];
        let size = if self.low.is_finite() == self.high.is_finite() {
            0.0
        } else {
            self.low.abs().min(self.high.abs()).max(1.0).ln()
        };
        SPREAD.into_iter().map(move |t| self.point(t + if self.low.is_finite() { size } else { -size }).0)
    }
}

vectorized! {
    fn points(interval: Interval, t: &Row) -> (Row, Row) {
        let (mut x, mut slope) = (Row::ZERO, Row::ZERO);
        for lane in 0..super::LANES {
            (x[lane], slope[lane]) = interval.point(t[lane]);
        }
        (x, slope)
    }
}

impl std::fmt::Display for Interval {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "({}, {})", self.low, self.high)
    }
}
