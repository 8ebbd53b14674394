//! The law of a mean of independent terms, by inverting its characteristic function.

use std::f64::consts::PI;

use nalgebra::Complex;

use crate::kernel::Machine;
use crate::model::Conditional;
use crate::numeric::chebyshev::{POINTS, RULE};
use crate::numeric::lanes::log_row;
use crate::numeric::{Interval, LANES, Profile, Row, Tails, roots, tolerance, waves};

const MAX_FREQUENCIES: usize = 60_000;
const MAX_POINTS: usize = 400_000;
/// The most that a phase may turn within one panel.
const TURN: f64 = 8.0;
/// The frequencies left out change H by less than this.
const NEGLIGIBLE: f64 = 2e-8;

/// The mean of `size` terms, by the characteristic function of their sum at equally spaced frequencies.
pub struct MeanLaw {
    size: f64,
    mean: f64,
    sd: f64,
    /// The sum stays within this of its mean, so that the frequencies alias nothing.
    reach: f64,
    values: Vec<Complex<f64>>,
}

impl MeanLaw {
    /// Of H.
    pub const ACCURACY: f64 = NEGLIGIBLE;

    /// `term` takes a draw of the `law` to one term. None if the characteristic function dies away too slowly.
    pub fn new(law: &mut Conditional, term: &mut Machine, size: usize) -> Option<Self> {
        let (mut law, n) = (OnLine { range: law.given(&[]), law, term }, size as f64);
        let profile = Profile::new(Interval::LINE, tolerance::INTEGRAL / 100.0, &mut |t| law.at(t)[0]).ok()?;
        let coarse = points(&profile, &mut law, 0.0)?;
        let mean: f64 = coarse.iter().map(|(s, weight)| s * weight).sum();
        let sd = coarse.iter().map(|(s, weight)| (s - mean).powi(2) * weight).sum::<f64>().sqrt();
        let extent =
            coarse.iter().filter(|(_, weight)| *weight > 1e-12).map(|(s, _)| (s - mean).abs()).fold(0.0, f64::max);
        let reach = extent + 7.0 * sd * n.sqrt();
        let step = PI / reach;
        let counts =
            std::iter::successors(Some((10.0 / (sd * n.sqrt() * step)).ceil() as usize), |count| Some(3 * count));
        counts.take_while(|count| *count < MAX_FREQUENCIES).find_map(|count| {
            let points = points(&profile, &mut law, step * count as f64)?;
            let mut values = waves(points.into_iter().map(|(s, weight)| (step * (s - mean), weight)), count);
            values.iter_mut().for_each(|value| *value = value.powu(size as u32));
            values.truncate(values.windows(4).position(|run| run.iter().all(|value| value.norm() < NEGLIGIBLE))?);
            Some(Self { size: n, mean, sd, reach, values })
        })
    }

    pub fn tails(&self, value: f64) -> Tails {
        let angle = -PI * (self.size * (value - self.mean) / self.reach).clamp(-1.0, 1.0);
        let turn = Complex::cis(angle);
        let waves = std::iter::successors(Some(Complex::cis(angle / 2.0)), |wave| Some(wave * turn));
        let excess: f64 = self
            .values
            .iter()
            .zip(waves)
            .zip(0..)
            .map(|((value, wave), k)| (value * wave).im / (PI * (f64::from(k) + 0.5)))
            .sum();
        Tails::of_level((0.5 - excess).clamp(0.0, 1.0))
    }

    /// The mean's quantile at a normal score.
    pub fn quantile(&self, score: f64) -> f64 {
        let error = self.sd / self.size.sqrt();
        roots::rising_one(self.mean + score * error, error / 4.0, 1e-10, |value| self.tails(value).score() - score)
    }
}

/// A draw on its range's line, where it can go on past the points that floating point can tell from an end.
struct OnLine<'a> {
    law: &'a mut Conditional,
    term: &'a mut Machine,
    range: Interval,
}

impl OnLine<'_> {
    /// The log density and the term. Near an end both go on as straight lines, as a power and a logarithm do.
    fn at(&mut self, t: &Row) -> [Row; 2] {
        let (range, reach) = (self.range, self.range.reach());
        let margin = |end: f64| if end.is_finite() && end != 0.0 { 16.0 } else { 0.0 };
        let held = Row(t.map(|t| t.max(reach.low + margin(range.low)).min(reach.high - margin(range.high))));
        let mut read = |t: &Row| {
            let (u, stretch) = range.points(t);
            let (logs, stretch) = (self.law.log_density(&u), log_row(&stretch));
            [Row::from_fn(|lane| logs[lane] + stretch[lane]), *self.term.call(&[u]).output(0)]
        };
        let outer = read(&held);
        if range == Interval::LINE || held.0 == t.0 {
            return outer;
        }
        let inner = read(&Row::from_fn(|lane| held[lane] + (held[lane] - t[lane]).signum()));
        std::array::from_fn(|part| {
            let (outer, inner) = (&outer[part], &inner[part]);
            Row::from_fn(|lane| match (t[lane] - held[lane]).abs() {
                past if past > 0.0 && outer[lane].is_finite() => outer[lane] + (outer[lane] - inner[lane]) * past,
                _ => outer[lane],
            })
        })
    }
}

/// Values of the term with their probabilities, close enough together for frequencies up to `highest`, if there are not too many.
fn points(profile: &Profile, law: &mut OnLine, highest: f64) -> Option<Vec<(f64, f64)>> {
    let mut pending: Vec<(f64, f64)> = profile.mesh.panels.iter().map(|panel| (panel.low, panel.high)).collect();
    let mut points = Vec::new();
    while !pending.is_empty() {
        if points.len() + pending.len() > MAX_POINTS {
            return None;
        }
        let group = pending.split_off(pending.len().saturating_sub(LANES / POINTS));
        let panel = |lane: usize| group[(lane / POINTS).min(group.len() - 1)];
        let (u, slope) = profile.axis.points(&Row::from_fn(|lane| {
            panel(lane).0 + (panel(lane).1 - panel(lane).0) * (RULE.nodes[lane % POINTS] + 1.0) / 2.0
        }));
        let [logs, terms] = law.at(&u);
        for (index, (low, high)) in group.iter().copied().enumerate() {
            let weight = |lane: usize| {
                (logs[lane] - profile.offset).exp() * slope[lane] * RULE.weights[lane % POINTS] * (high - low)
            };
            let own: Vec<(f64, f64)> = (index * POINTS..(index + 1) * POINTS)
                .map(|lane| (terms[lane], weight(lane)))
                .filter(|(s, weight)| s.is_finite() && *weight > 1e-17)
                .collect();
            let variation: f64 = own.windows(2).map(|pair| (pair[1].0 - pair[0].0).abs()).sum();
            if variation * highest > TURN && own.iter().any(|(_, weight)| *weight > 1e-12) {
                pending.extend([(low, (low + high) / 2.0), ((low + high) / 2.0, high)]);
            } else {
                points.extend(own);
            }
        }
    }
    let total: f64 = points.iter().map(|(_, weight)| weight).sum();
    Some(points.into_iter().map(|(s, weight)| (s, weight / total)).collect())
}
