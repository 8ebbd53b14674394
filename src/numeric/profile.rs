//! Distributions on an interval, read off an adaptive mesh of their densities.

use super::chebyshev::Polynomial;
use super::lanes::exp_row;
use super::{Axis, Interval, Mesh, Quadrature, Row, Survey, Trouble, special};

/// The masses below and above a point. Both are kept, so that either tail keeps its digits.
#[derive(Clone, Copy, Debug)]
pub struct Tails {
    pub below: f64,
    pub above: f64,
}

impl Tails {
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
        let mesh = quadrature.integrate(&survey.breaks, &mut |v, rows| {
            let (x, slope) = axis.points(v);
            let logs = log_density(&x);
            let heights = exp_row(&Row::from_fn(|lane| logs[lane] - offset));
            rows[0].set(|lane| {
                if heights[lane].is_nan() && survey.is_in_tail(v[lane], 3.0) {
                    0.0
                } else {
                    heights[lane] * slope[lane]
                }
            });
        });
        mesh.totals[0].map(|_| Self { axis, mesh, offset })
    }

    fn total(&self, output: usize) -> f64 {
        self.mesh.totals[output].ok().filter(|total| *total > 0.0).unwrap_or(f64::NAN)
    }

    pub fn tails(&self, output: usize, x: f64) -> Tails {
        let v = self.axis.coordinate(x);
        if v.is_nan() {
            return Tails::UNKNOWN;
        }
        let (mut below, mut above) = (0.0, 0.0);
        for panel in &self.mesh.panels {
            let (samples, sums) = &panel.rows[output];
            if panel.high <= v {
                below += sums.mass;
            } else if panel.low >= v {
                above += sums.mass;
            } else {
                let (half, polynomial) = ((panel.high - panel.low) / 2.0, Polynomial::through(samples));
                let area = polynomial.area((v - panel.low) / half - 1.0);
                below += half * (area - polynomial.area(-1.0));
                above += half * (polynomial.area(1.0) - area);
            }
        }
        let share = |mass: f64| (mass / self.total(output)).clamp(0.0, 1.0);
        Tails { below: share(below), above: share(above) }
    }

    /// The point with these tails, found from the nearer end.
    pub fn quantile(&self, output: usize, tails: Tails) -> f64 {
        let (panels, from_above) = (&self.mesh.panels, tails.above < tails.below);
        let direction = if from_above { -1.0 } else { 1.0 };
        let mut left = tails.below.min(tails.above) * self.total(output);
        for step in 0..panels.len() {
            let panel = &panels[if from_above { panels.len() - 1 - step } else { step }];
            let (samples, sums) = &panel.rows[output];
            if left <= sums.mass {
                let (half, polynomial) = ((panel.high - panel.low) / 2.0, Polynomial::through(samples));
                let goal = polynomial.area(-direction) + direction * left / half;
                return self.axis.point(panel.low + half * (invert(&polynomial, goal) + 1.0)).0;
            }
            left -= sums.mass;
        }
        f64::NAN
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
            return newton;
        }
        u = if low < newton && newton < high { newton } else { (low + high) / 2.0 };
    }
    u
}
