//! Distributions on an interval, read off an adaptive mesh of their densities.

use std::ops::{Add, Mul};

use itertools::Itertools;

use super::chebyshev::{Polynomial, RULE};
use super::lanes::exp_row;
use super::mesh::Panel;
use super::{Axis, Interval, Mesh, Quadrature, Row, Survey, Trouble, special, tolerance};

/// The masses below and above a point. Both are kept, so that either tail keeps its digits.
#[derive(Clone, Copy, Debug)]
pub struct Tails {
    pub below: f64,
    pub above: f64,
}

impl Tails {
    pub const NONE: Self = Self { below: 0.0, above: 0.0 };
    pub const UNKNOWN: Self = Self { below: f64::NAN, above: f64::NAN };

    pub fn of_level(level: f64) -> Self {
        Self { below: level, above: 1.0 - level }
    }

    pub fn of_logit(logit: f64) -> Self {
        Self { below: 1.0 / (1.0 + (-logit).exp()), above: 1.0 / (1.0 + logit.exp()) }
    }

    pub fn swapped_if(self, swap: bool) -> Self {
        if swap { Self { below: self.above, above: self.below } } else { self }
    }

    /// From a normal score.
    pub fn of_score(z: f64) -> Self {
        Self { below: special::normal_cdf(z), above: special::normal_cdf(-z) }
    }

    /// The normal score Φ⁻¹(below), kept within ±9.
    pub fn score(self) -> f64 {
        let tail = special::normal_quantile(self.below.min(self.above).clamp(1e-19, 0.5));
        if self.below < self.above { tail } else { -tail }
    }
}

impl Add for Tails {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { below: self.below + other.below, above: self.above + other.above }
    }
}

impl Mul<f64> for Tails {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self { below: self.below * factor, above: self.above * factor }
    }
}

impl Panel {
    /// The estimated error of an output's integral over any part of the panel.
    pub fn roughness(&self, output: usize) -> f64 {
        (self.high - self.low) / 2.0 * RULE.roughness(&self.rows[output].0)
    }
}

pub struct Profile {
    pub axis: Axis,
    pub mesh: Mesh,
    /// The logarithm of the factor by which every density was divided.
    pub offset: f64,
}

impl Profile {
    /// One distribution from its log density.
    pub fn new(range: Interval, tolerance: f64, log_density: &mut dyn FnMut(&Row) -> Row) -> Result<Self, Trouble> {
        Self::with_suspects(range, tolerance, &[], log_density)
    }

    /// The same, where a peak may lie near each of the `suspects`.
    pub fn with_suspects(
        range: Interval,
        tolerance: f64,
        suspects: &[f64],
        log_density: &mut dyn FnMut(&Row) -> Row,
    ) -> Result<Self, Trouble> {
        let survey = Survey::of_density(Axis { range, centre: 0.0, scale: 1.0 }, suspects, log_density)
            .ok_or(Trouble::Undefined)?;
        let (axis, offset) = (survey.axis, survey.height);
        let quadrature = Quadrature {
            outputs: 1,
            switches: 0,
            tolerance: tolerance.max(8.0 * axis.resolution()),
            floor: 0.0,
            limits: axis.limits(),
        };
        let mut is_lost = false;
        let mesh = quadrature.integrate(&survey.breaks, &mut |v, rows| {
            let (x, slope) = axis.points(v);
            let logs = log_density(&x);
            let heights = exp_row(&Row::from_fn(|lane| logs[lane] - offset));
            is_lost |= heights.iter().any(|height| height.is_nan());
            rows[0].set(|lane| {
                if heights[lane].is_nan() && survey.is_in_tail(v[lane], 3.0) {
                    0.0
                } else {
                    heights[lane] * slope[lane]
                }
            });
        });
        let profile = mesh.totals[0].map(|_| Self { axis, mesh, offset })?;
        // What overflows in a tail was left out, which is sound only where the density had died away.
        if is_lost && profile.cliff(0) > tolerance::STALLED { Err(Trouble::Undefined) } else { Ok(profile) }
    }

    /// The greatest height at which an output stops short, at a 0 or at the mesh's end, as a share of its total.
    pub fn cliff(&self, output: usize) -> f64 {
        let samples = self.mesh.panels.iter().flat_map(|panel| panel.rows[output].0);
        let pairs = [0.0].into_iter().chain(samples).chain([0.0]).tuple_windows();
        pairs.filter(|(a, b)| *a == 0.0 || *b == 0.0).map(|(a, b)| a + b).fold(0.0, f64::max) / self.total(output)
    }

    /// Like `tails`, but a small tail is integrated afresh from the profile's own `log_density`, and keeps its digits.
    pub fn far_tails(&self, x: f64, log_density: &mut dyn FnMut(&Row) -> Row) -> Tails {
        let (tails, range) = (self.tails(0, x), self.axis.range);
        let is_upper = tails.above < tails.below;
        let beyond = if is_upper { Interval::new(x, range.high) } else { Interval::new(range.low, x) };
        if !(tails.below.min(tails.above) < 1e-4 && range.contains(x)) {
            return tails;
        }
        let Ok(own) = Self::new(beyond, tolerance::INTEGRAL, log_density) else { return tails };
        Tails::of_level((own.offset - self.offset).exp() * own.total(0) / self.total(0)).swapped_if(is_upper)
    }

    fn total(&self, output: usize) -> f64 {
        self.mesh.totals[output].ok().filter(|total| *total > 0.0).unwrap_or(f64::NAN)
    }

    /// Sums a part of each panel on both sides of x. `straddle` splits the panel that holds x, given the place in it.
    fn sides(&self, x: f64, whole: impl Fn(&Panel) -> f64, straddle: impl Fn(&Panel, f64) -> Tails) -> Tails {
        let v = self.axis.coordinate(x);
        let share = |panel: &Panel| match v {
            _ if panel.high <= v => Tails { below: whole(panel), above: 0.0 },
            _ if panel.low >= v => Tails { below: 0.0, above: whole(panel) },
            _ => straddle(panel, 2.0 * (v - panel.low) / (panel.high - panel.low) - 1.0),
        };
        self.mesh.panels.iter().map(share).fold(Tails::NONE, Tails::add)
    }

    /// Not yet divided by the total.
    pub fn masses(&self, output: usize, x: f64) -> Tails {
        self.sides(
            x,
            |panel| panel.rows[output].1.mass,
            |panel, u| {
                let [low, area, high] = {
                    let polynomial = Polynomial::through(&panel.rows[output].0);
                    [-1.0, u, 1.0].map(|u| polynomial.area(u))
                };
                Tails { below: area - low, above: high - area } * ((panel.high - panel.low) / 2.0)
            },
        )
    }

    /// The errors of those masses.
    pub fn errors(&self, output: usize, x: f64) -> Tails {
        let error = |panel: &Panel| panel.roughness(output);
        self.sides(x, error, |panel, _| Tails { below: error(panel), above: error(panel) })
    }

    pub fn tails(&self, output: usize, x: f64) -> Tails {
        let (Tails { below, above }, total) = (self.masses(output, x), self.total(output));
        Tails { below: (below / total).clamp(0.0, 1.0), above: (above / total).clamp(0.0, 1.0) }
    }

    /// The point that has this mass between it and one end. The error is what is left of the mass at the other end.
    pub fn point_past(&self, output: usize, mut left: f64, from_above: bool) -> Result<f64, f64> {
        let (panels, direction) = (&self.mesh.panels, if from_above { -1.0 } else { 1.0 });
        for step in 0..panels.len() {
            let panel = &panels[if from_above { panels.len() - 1 - step } else { step }];
            let (samples, sums) = &panel.rows[output];
            if left <= sums.mass {
                let (half, polynomial) = ((panel.high - panel.low) / 2.0, Polynomial::through(samples));
                let goal = polynomial.area(-direction) + direction * left / half;
                return Ok(self.axis.point(panel.low + half * (invert(&polynomial, goal) + 1.0)).0);
            }
            left -= sums.mass;
        }
        Err(left)
    }

    /// The point with these tails, found from the nearer end.
    pub fn quantile(&self, output: usize, tails: Tails) -> f64 {
        let mass = tails.below.min(tails.above) * self.total(output);
        self.point_past(output, mass, tails.above < tails.below).unwrap_or(f64::NAN)
    }

    pub fn level(&self, output: usize, level: f64) -> f64 {
        self.quantile(output, Tails::of_level(level))
    }
}

/// The point of [−1, 1] where the area reaches `goal`.
fn invert(density: &Polynomial, goal: f64) -> f64 {
    let (mut low, mut high, mut u) = (-1.0, 1.0, 0.0);
    for _ in 0..60 {
        let excess = density.area(u) - goal;
        *(if excess > 0.0 { &mut high } else { &mut low }) = u;
        let newton = u - excess / density.at(u);
        if (newton - u).abs() < 1e-9 {
            return newton.clamp(-1.0, 1.0);
        }
        u = if low < newton && newton < high { newton } else { (low + high) / 2.0 };
    }
    u
}
