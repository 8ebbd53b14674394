//! Keeps a formula that is 0/0 at an end of the range, such as (e^θ − 1)/θ, from turning into rounding noise there.
//!
//! θ is held smoothly at the last place where the formula is sound, and the formula goes on as it was going.

use super::Plan;
use crate::expr::{Expr, Func, Name};
use crate::kernel::{Evaluator, Hint, Program};
use crate::numeric::{LANES, Row, tolerance};

/// An end is approached by this factor at each step.
const RATIO: f64 = 0.23;
/// Each step is tried at three points this close together. Their second difference is the noise.
const JITTER: f64 = 3e-6;
/// Even spacing could round both steps alike, and hide the noise.
const UNEVEN: f64 = 1.618;

/// A formula's value and noise at each step.
type Approach<'a> = &'a [(f64, f64)];

/// Where θ is held.
struct Hold {
    step: usize,
    /// The power of the distance there, and how far the formula still is from following it.
    power: f64,
    drift: f64,
}

impl Plan {
    /// For a log-likelihood, which must have levelled off, and goes on as a constant.
    pub fn steadied_logarithm(&self, expr: &Expr) -> Expr {
        self.steadied(expr, false, |steps| {
            let last = last_sound(steps, |value| 1e-9 * (1.0 + value.abs()))?;
            ((steps[last].0 - steps[last - 1].0).abs() < 1e-3).then_some(Hold { step: last, power: 0.0, drift: 0.0 })
        })
    }

    /// For a Jacobian, which must have become a power of the distance, and goes on as that.
    pub fn steadied_factor(&self, expr: &Expr) -> Expr {
        let is_spared = self.is_spared(expr);
        self.steadied(expr, true, |steps| {
            let hold_at = |last: usize| {
                let powers = [last - 1, last].map(|step| (steps[step].0 / steps[step - 1].0).ln() / RATIO.ln());
                let power = (4.0 * powers[1]).round() / 4.0;
                let [before, drift] = powers.map(|own| (own - power).abs());
                let is_settling = drift < 0.02 || drift < 0.4 * before;
                (before < 0.1 && is_settling).then_some(Hold { step: last, power, drift })
            };
            let cannot_show = |Hold { step, power, drift }: &Hold| {
                drift * RATIO.powf(*step as f64 * (1.0 + power.min(0.0))) < tolerance::SIMULATION / 3.0
            };
            let early = || (is_spared && steps.len() > 5).then(|| hold_at(steps.len() - 1))?.filter(cannot_show);
            last_sound(steps, |value| 1e-7 * value.abs()).and_then(hold_at).or_else(early)
        })
    }

    /// Whether it is a study's prior that holds integrals, on a bounded range. The likelihood often stays up to the ends of
    /// such a range, where the integrals are slow. So it is held as soon as that cannot show in H.
    fn is_spared(&self, expr: &Expr) -> bool {
        let is_plain = |name: &Name| {
            *name == self.theta() || (self.known.contains_key(name) && self.hint(&Expr::sym(*name)).is_none())
        };
        self.interpolates
            && self.range.width().is_finite()
            && !expr.is_closed_form()
            && expr.names().iter().all(is_plain)
    }

    fn steadied(&self, expr: &Expr, is_factor: bool, read: impl Fn(Approach) -> Option<Hold>) -> Expr {
        let one_observation = expr.rewrite(&mut |part| {
            part.argument_of(Func::Mean).cloned().or(part.argument_of(Func::Sd).map(|_| 1.into()))
        });
        let mut known = self.known.clone();
        for name in one_observation.names().into_iter().filter(|name: &Name| *name != self.theta()) {
            known.entry(name).or_insert(if let Some(Hint::Column(typical)) = self.hint(&name.into()) {
                typical.values[0]
            } else {
                self.anchor()[0]
            });
        }
        // Integrals are taken only as far as is needed, and are remembered from one cell of a study to the next.
        let compile = || Program::of_names(&[self.theta()], std::slice::from_ref(&one_observation), &known).machine();
        let mut machine = expr.is_closed_form().then(compile);
        // The distance from an infinite end is 1 over that from the other end.
        let ends = [(self.range.low, self.range.high), (self.range.high, self.range.low)]
            .map(|(end, other)| if end.is_finite() { (end, 1) } else { (other, -1) });
        // A Jacobian's integrals are costly, so they are otherwise tried only at an end where a closed form has needed it.
        let (is_costly, is_spared) = (is_factor && !expr.is_closed_form(), is_factor && self.is_spared(expr));
        let ends = ends.into_iter().zip(&self.has_cancelled);
        let ends = ends.filter(|((origin, _), has_cancelled)| {
            origin.is_finite() && (!is_costly || is_spared || has_cancelled.get())
        });
        ends.fold(expr.clone(), |expr, ((origin, direction), has_cancelled)| {
            let mut hold_from = |back: i32| {
                let offset = |step: usize| (self.anchor()[0] - origin) * RATIO.powi(direction * (step as i32 - back));
                let thetas =
                    Row::from_fn(|lane| origin + offset(lane / 3) * (1.0 + JITTER * [0.0, 1.0, -UNEVEN][lane % 3]));
                self.range.contains(thetas[0]).then_some(())?;
                let compiled = machine.as_mut().map(|machine| *machine.call(&[thetas]).output(0));
                let alone = |lane: usize| {
                    Evaluator::new(known.clone()).with(self.theta(), thetas[lane]).value(&one_observation)
                };
                // Near an end that is not 0, θ's own rounding would pass for noise.
                let mut resolved = (0..LANES / 3).take_while(|step| offset(*step).abs() > 1e-6 * origin.abs());
                let mut steps = Vec::new();
                let found = resolved.find_map(|step| {
                    steps
                        .last()
                        .is_none_or(|(_, noise): &(f64, f64)| !(is_costly && noise.is_infinite()))
                        .then_some(())?;
                    let at =
                        [0, 1, 2].map(|own| compiled.map_or_else(|| alone(3 * step + own), |row| row[3 * step + own]));
                    let noise = (at[1] - at[0] + (at[2] - at[0]) / UNEVEN).abs();
                    // An integral that is lost in noise has no value.
                    steps.push(if is_costly && noise.is_nan() { (0.0, f64::INFINITY) } else { (at[0], noise) });
                    read(&steps)
                });
                found.map(|hold| (offset(hold.step), hold))
            };
            // One data set's anchor may itself be near the end, so its approach is also tried from farther back.
            // So is that of an integral, which is soon lost in noise.
            let backs: &[i32] = if is_costly {
                &[0, 2]
            } else if self.interpolates || !expr.is_closed_form() {
                &[0]
            } else {
                &[0, 2, 4]
            };
            let Some((last, Hold { power, drift, .. })) = backs.iter().find_map(|back| hold_from(*back)) else {
                return expr;
            };
            // A straight line through two held values is closer than one value. A study spares itself the second
            // where the drift, over the share of the way from the anchor that is left, cannot show in H.
            let share = (last / (self.anchor()[0] - origin)).powi(direction);
            let is_sloped = is_factor && (!self.interpolates || 0.25 * drift * share > tolerance::SIMULATION / 3.0);
            has_cancelled.set(has_cancelled.get() || !is_spared);
            let (origin, last, direction) = (Expr::decimal(origin), Expr::decimal(last), i64::from(direction));
            let distance = ((Expr::sym(self.theta()) - &origin) / &last).pow(direction);
            let held = (distance.pow(4) + 1).sqrt().sqrt();
            let from = |held: &Expr| {
                // It is never below 1. Saying so keeps it whole, and the integrals are interpolated in it.
                let whole =
                    if is_costly && self.interpolates && !is_spared { held.max(&1.into()) } else { held.clone() };
                expr.with(self.theta(), &(whole.pow(direction) * &last + &origin))
                    * (&distance / held).pow(Expr::decimal(power))
            };
            if is_sloped { from(&held) * 2 - from(&(&held * 2 - &distance)) } else { from(&held) }
        })
    }
}

/// The step before the first noisy one, if that is well on the way and the noise then grows a hundredfold.
fn last_sound(steps: Approach, allowed: impl Fn(f64) -> f64) -> Option<usize> {
    let noisy = steps.iter().position(|(value, noise)| *noise > allowed(*value)).filter(|noisy| *noisy > 3)?;
    steps[noisy..].iter().any(|(value, noise)| *noise > 100.0 * allowed(*value)).then_some(noisy - 1)
}
