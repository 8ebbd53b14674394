//! A density's approach to an end or a pole, where it goes on as a power of the distance past what floating point can tell.

use itertools::Itertools;

use super::landscape::{Landscape, Reading};
use crate::numeric::{Axis, Interval, LANES, Trouble};

/// An axis in the logarithm of a distance. A step counts how many times e the distance has shrunk or grown.
#[derive(Clone, Copy)]
pub struct Approach {
    pub axis: Axis,
    /// 1 if θ rises along it, and else −1.
    pub outward: f64,
}

/// From the step `hold` on, the log density per step is `height`, and falls by `decay` with each.
#[derive(Clone, Copy, Debug)]
pub struct Tail {
    pub hold: f64,
    pub height: f64,
    pub decay: f64,
    /// The relative error of the mass beyond the hold.
    pub doubt: f64,
}

impl Tail {
    pub fn log_mass(&self) -> f64 {
        self.height - self.decay.ln()
    }
}

impl Approach {
    /// From `start` to an `end`. The distance is from that end, or from the `origin` if the end is infinite.
    pub fn new(origin: f64, start: f64, end: f64) -> Self {
        let origin = if end.is_finite() { end } else { origin };
        let range = if start > origin {
            Interval::new(origin, f64::INFINITY)
        } else {
            Interval::new(f64::NEG_INFINITY, origin)
        };
        Self { axis: Axis { range, centre: range.to_line(start), scale: 1.0 }, outward: (end - start).signum() }
    }

    /// The last step that floating point can take.
    pub fn reach(&self) -> f64 {
        let reach = self.axis.range.reach();
        (self.outward * (if self.outward > 0.0 { reach.high } else { reach.low } - self.axis.centre)).max(0.0)
    }

    /// The number nearest to a step's point, the step at which that really lies, and the logarithm of its distance.
    pub fn place(&self, step: f64) -> (f64, f64, f64) {
        let range = self.axis.range;
        let theta = range.point(self.axis.centre + self.outward * step).0;
        let t = range.to_line(theta);
        (theta, self.outward * (t - self.axis.centre), if range.low.is_finite() { t } else { -t })
    }

    /// Each layer's tail, and its greatest log density per step on the way. Fewer steps do if there is no mass at the end.
    pub fn follow(&self, landscape: &mut Landscape, has_mass: bool) -> Vec<(Result<Tail, Trouble>, f64)> {
        // A few long steps may land where the density has already overflowed.
        let is_known = |(tail, _): &(Result<Tail, Trouble>, f64)| !tail.is_ok_and(|tail| tail.doubt.is_infinite());
        let quick = (!has_mass && landscape.is_blocked).then(|| self.in_steps(landscape, LANES / 8));
        quick.filter(|tails| tails.iter().all(is_known)).unwrap_or_else(|| self.in_steps(landscape, LANES))
    }

    fn in_steps(&self, landscape: &mut Landscape, count: usize) -> Vec<(Result<Tail, Trouble>, f64)> {
        // The steps start even and then grow. Integrals fail early, so theirs start shorter.
        let even = if landscape.is_costly() { 4.0 } else { 15.0 };
        let pace = (self.reach() / even).asinh() / (count - 1) as f64;
        let steps = (0..count).map(|index| self.place(even * (pace * index as f64).sinh()));
        let places = steps.dedup_by(|a, b| a.0 == b.0).collect_vec();
        let (is_costly, mut readings) = (landscape.is_costly(), Vec::new());
        let mut highest = vec![f64::NEG_INFINITY; landscape.layers()];
        // Integrals are slow as well as noisy far out, so they are followed only while they matter.
        for group in places.chunks(if is_costly { 2 } else { LANES }) {
            let mut goes_on = false;
            for (place, at) in group.iter().zip(landscape.read(&group.iter().map(|place| place.0).collect_vec())) {
                let heights = at.iter().map(|at| at.sound() + place.2);
                highest.iter_mut().zip(heights.clone()).for_each(|(highest, height)| *highest = highest.max(height));
                goes_on = heights.zip(&highest).any(|(height, highest)| height > highest - 30.0);
                readings.push(at);
            }
            if !goes_on && readings.len() > 2 {
                break;
            }
        }
        let follow = |layer: usize| {
            let per_step = |((_, step, distance), at): (&(f64, f64, f64), &Vec<Reading>)| {
                (*step, Reading { value: at[layer].value + distance, ..at[layer] })
            };
            let steps = places.iter().zip(&readings).map(per_step).take_while(|(_, at)| at.is_sound()).collect_vec();
            let is_noise = readings[0][layer].value.is_finite() && steps.is_empty();
            (
                if is_noise { Err(Trouble::Unsettled) } else { tail(&steps) },
                steps.iter().map(|(_, at)| at.value).fold(f64::NEG_INFINITY, f64::max),
            )
        };
        (0..landscape.layers()).map(follow).collect()
    }
}

/// Holds at the step where rounding and the drift of the power together do least harm.
fn tail(steps: &[(f64, Reading)]) -> Result<Tail, Trouble> {
    let count = steps.iter().rposition(|(_, at)| at.value.is_finite()).map_or(0, |last| last + 1);
    let rate = |at: usize| (steps[at].1.value - steps[at - 1].1.value) / (steps[at].0 - steps[at - 1].0);
    let blur = |at: usize| 2.0 * steps[at].1.noise / (steps[at].0 - steps[at - 1].0);
    let drift = |at: usize| (rate(at) - rate(at - 1)).abs() + blur(at);
    // Only overflow ends a steady power this far out. Elsewhere the density has really vanished.
    let overflows = count > 2 && steps[count - 1].0 > 100.0 && drift(count - 1) < 0.01;
    if let Some((hold, _)) = steps.get(count).filter(|_| !overflows) {
        return Ok(Tail { hold: *hold, height: f64::NEG_INFINITY, decay: 1.0, doubt: 0.0 });
    }
    let (hold, last) = *steps[..count].last().ok_or(Trouble::Undefined)?;
    let unknown = Tail { hold, height: last.value, decay: 1.0, doubt: f64::INFINITY };
    let clean = steps[..count].iter().take_while(|(_, at)| at.is_within(1e-9 + 4.0 * steps[0].1.noise)).count();
    let choices = clean.saturating_sub(1).max(2)..count;
    let steady = choices
        .clone()
        .filter(|at| drift(*at) < (0.05 * rate(*at)).max(1e-3))
        .min_by(|a, b| drift(*a).total_cmp(&drift(*b)));
    let grows = |at: usize| rate(at - 1) > 10.0 * blur(at) && rate(at) >= rate(at - 1);
    if steady.map_or(count > 2 && grows(count - 1), |at| rate(at) > -3.0 * drift(at) - 1e-9) {
        return Err(Trouble::Diverges);
    }
    let held = |at: usize| {
        let (hold, Reading { value: height, noise }, decay) = (steps[at].0, steps[at].1, -rate(at));
        let doubt = noise + drift(at) / decay * (1.0 + 1.0 / (decay * (hold - steps[at - 1].0)));
        Tail { hold, height, decay, doubt }
    };
    let harm = |tail: &Tail| tail.log_mass() + tail.doubt.ln();
    let tails = choices.map(held).filter(|tail| tail.decay > 0.0 && !harm(tail).is_nan());
    Ok(tails.min_by(|a, b| harm(a).total_cmp(&harm(b))).unwrap_or(unknown))
}
