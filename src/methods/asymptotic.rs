//! The methods built on the MLE: `wald`, `root`, `expansion` and `rstar`, for 64 lanes at once.

use super::request::{Reply, Request};
use crate::kernel::Machine;
use crate::numeric::lanes::log_row;
use crate::numeric::special::{normal_cdf, normal_density};
use crate::numeric::{Interval, LANES, Row};

#[derive(Clone)]
pub enum Asymptotic {
    Wald,
    Root,
    /// With the program for I′/I.
    Expansion(Machine),
    Rstar,
}

/// The log-likelihood as a function of the interest, at its highest over any nuisance parameters.
pub trait ProfileLikelihood {
    /// How far it lies below its maximum.
    fn fall(&mut self, interest: &Row) -> Row;
    /// The v of r*, at the values whose `fall` was taken last.
    fn departure(&mut self, interest: &Row) -> Row;
}

/// The profile likelihood at its maximum.
pub struct Summit {
    pub top: Row,
    pub range: Interval,
    /// √j, and ℓ‴.
    pub sharpness: Row,
    pub skew: Row,
    /// The top and its standard error, on the range's line.
    pub centre: Row,
    pub stride: Row,
    pub size: f64,
    /// A bit for each lane in which some parameter is at an end of its range.
    pub irregular: u64,
}

impl Summit {
    pub fn is_irregular(&self, lane: usize) -> bool {
        self.irregular >> lane & 1 == 1 || self.at_boundary(lane)
    }

    /// With the maximum on the boundary, only the signed root is defined.
    pub fn fall_back(&self, reply: &mut Reply, profile: &mut impl ProfileLikelihood, request: &Request) {
        if (0..LANES).any(|lane| self.is_irregular(lane)) {
            let by_root = Asymptotic::Root.answer(profile, self, request);
            for (row, other) in reply.iter_mut().flatten().zip(by_root.iter().flatten()) {
                row.update(|lane, usual| if self.is_irregular(lane) { other[lane] } else { usual });
            }
        }
    }

    pub fn at_boundary(&self, lane: usize) -> bool {
        self.top[lane] <= self.range.low || self.top[lane] >= self.range.high
    }

    fn root(&self, profile: &mut impl ProfileLikelihood, theta: &Row) -> Row {
        let falls = profile.fall(theta);
        Row::from_fn(|lane| (2.0 * falls[lane]).abs().sqrt().copysign(theta[lane] - self.top[lane]))
    }

    /// Where `score` reaches the wanted normal scores.
    pub fn invert(&self, wanted: &Row, width: f64, mut score: impl FnMut(&Row) -> Row) -> Row {
        let mut slope = Row(self.stride.map(f64::recip));
        // A maximum at an end holds half the mass, and so every quantile on its side.
        let is_held = |lane: usize| {
            self.at_boundary(lane) && wanted[lane] * if self.top[lane] <= self.range.low { -1.0 } else { 1.0 } >= 0.0
        };
        let start =
            Row::from_fn(
                |lane| if is_held(lane) { f64::NAN } else { self.centre[lane] + wanted[lane] * self.stride[lane] },
            );
        let found = self.range.solve_all(&start, &self.stride, width, |theta| {
            let scores = score(theta);
            [Row::from_fn(|lane| scores[lane] - wanted[lane]), std::mem::replace(&mut slope, Row::splat(f64::NAN))]
        });
        Row::from_fn(|lane| if is_held(lane) { self.top[lane] } else { found[lane] })
    }
}

impl Asymptotic {
    pub fn answer(&mut self, profile: &mut impl ProfileLikelihood, summit: &Summit, request: &Request) -> Reply {
        let (thetas, wanted, width) = (&request.thetas, &request.scores, request.width);
        let level = |scores: Row| Row(scores.map(normal_cdf));
        let Summit { top, sharpness, .. } = summit;
        let standardized = |theta: &Row| Row::from_fn(|lane| sharpness[lane] * (theta[lane] - top[lane]));
        let restored = |z: &Row| Row::from_fn(|lane| top[lane] + z[lane] / sharpness[lane]);
        let by_inversion = |score: &mut dyn FnMut(&Row) -> Row| {
            [
                thetas.iter().map(&mut *score).map(level).collect(),
                wanted.iter().map(|z| summit.invert(z, width, &mut *score)).collect(),
            ]
        };
        match self {
            Self::Wald => [thetas.iter().map(standardized).map(level).collect(), wanted.iter().map(restored).collect()],
            Self::Root => by_inversion(&mut |theta| summit.root(profile, theta)),
            Self::Expansion(growth) => {
                let growth = growth.call(&[*top]).output(0);
                let series = |lane: usize| Series {
                    cubic: summit.skew[lane] / (6.0 * sharpness[lane].powi(3)),
                    linear: growth[lane] / (2.0 * sharpness[lane]),
                };
                let level = |z: Row| Row::from_fn(|lane| series(lane).level(z[lane]));
                let quantile = |scores: &Row| {
                    let levels = if scores.iter().all(|score| *score == scores[0]) {
                        Row::splat(normal_cdf(scores[0]))
                    } else {
                        Row(scores.map(normal_cdf))
                    };
                    restored(&Row::from_fn(|lane| series(lane).quantile(scores[lane], levels[lane], width)))
                };
                [thetas.iter().map(standardized).map(level).collect(), wanted.iter().map(quantile).collect()]
            }
            Self::Rstar => {
                let mut parts = |theta: &Row| {
                    let (r, v) = (summit.root(profile, theta), profile.departure(theta));
                    let ratios = Row::from_fn(|lane| v[lane] / r[lane]);
                    let logs = log_row(&ratios);
                    // Between two modes v can have the other sign, and r then stands alone.
                    (
                        r,
                        Row::from_fn(|lane| {
                            if ratios[lane] <= 0.0 || r[lane].abs() > 40.0 { 0.0 } else { logs[lane] / r[lane] }
                        }),
                    )
                };
                // Near r = 0 the correction is 0/0, so it is interpolated from either side.
                // The coarser θ's own rounding is beside its standard error, the farther off those sides must be.
                let (usual, growth) = (0.002 * summit.size.cbrt(), 2.0 * summit.size.powf(0.375));
                let blur = |lane: usize| (f64::EPSILON * top[lane].abs() * sharpness[lane]).sqrt().sqrt();
                let near = Row::from_fn(|lane| (growth * blur(lane)).min(0.5).max(usual));
                let sides = [-1.0, 1.0]
                    .map(|step| {
                        summit
                            .range
                            .points(&Row::from_fn(|lane| summit.centre[lane] + step * near[lane] * summit.stride[lane]))
                            .0
                    })
                    .map(|theta| parts(&theta));
                let [(r_low, low), (r_high, high)] = &sides;
                by_inversion(&mut |theta| {
                    let (r, correction) = parts(theta);
                    let between = |lane: usize| {
                        low[lane] + (high[lane] - low[lane]) * (r[lane] - r_low[lane]) / (r_high[lane] - r_low[lane])
                    };
                    Row::from_fn(|lane| {
                        r[lane]
                            + if r_low[lane] < r[lane] && r[lane] < r_high[lane] {
                                between(lane)
                            } else {
                                correction[lane]
                            }
                    })
                })
            }
        }
    }
}

/// H(z) = Φ(z) − φ(z)·(cubic·(z² + 2) + linear), kept to its monotone part around 0.
struct Series {
    cubic: f64,
    linear: f64,
}

impl Series {
    /// H′/φ.
    fn slope(&self, z: f64) -> f64 {
        1.0 + z * (self.linear + self.cubic * z * z)
    }

    fn level(&self, z: f64) -> f64 {
        let turn = (-self.linear / (3.0 * self.cubic)).sqrt().min(z.abs()).copysign(z);
        if self.slope(z) <= 0.0 || self.slope(turn) <= 0.0 {
            return f64::from(z > 0.0);
        }
        (normal_cdf(z) - normal_density(z) * (self.cubic * (z * z + 2.0) + self.linear)).clamp(0.0, 1.0)
    }

    /// Newton's method inside a bracket, from the first-order answer.
    fn quantile(&self, score: f64, level: f64, width: f64) -> f64 {
        let (mut low, mut high) = (-40.0, 40.0);
        let mut z = score + (self.cubic * (score * score + 2.0) + self.linear).clamp(-1.0, 1.0);
        for _ in 0..80 {
            let excess = self.level(z) - level;
            *(if excess > 0.0 { &mut high } else { &mut low }) = z;
            let newton = z - excess / (normal_density(z) * self.slope(z));
            if (newton - z).powi(2) < width || excess.is_nan() {
                return newton;
            }
            z = if low < newton && newton < high { newton } else { (low + high) / 2.0 };
        }
        z
    }
}
