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

    /// The same, where an infinite `t` stands for an end.
    pub fn end_or_point(self, t: f64) -> f64 {
        if t.is_infinite() { if t > 0.0 { self.high } else { self.low } } else { self.point(t).0 }
    }

    /// Where a rising function crosses 0, searching on the line as [`roots::rising`] does. An end if it never does.
    pub fn solve(self, start: f64, stride: f64, width: f64, mut f: impl FnMut(f64) -> f64) -> f64 {
        let reach = self.reach();
        self.end_or_point(roots::rising_one(start, stride, width, |t| {
            if reach.contains(t) { f(self.point(t).0) } else { f64::NAN }
        }))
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
