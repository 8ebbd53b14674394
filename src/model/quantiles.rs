//! The quantiles of a density that depends on one earlier draw or on the parameter, interpolated in that and in the logit of the level.

use std::sync::Arc;

use super::{Conditional, Draw};
use crate::expr::{Name, Values};
use crate::kernel::{Machine, Program};
use crate::numeric::lanes::vectorized;
use crate::numeric::{Axis, Interval, LANES, Row, Sheet, Tails};

/// For the logit of a level.
pub const LOGITS: Axis = Axis { range: Interval::LINE, centre: 0.0, scale: 2.0 };

#[derive(Clone)]
pub struct Quantiles {
    law: Conditional,
    /// From the earlier draw to the support.
    ends: Machine,
    /// On the line of the support, so that a quantile near an end keeps its digits.
    sheet: Arc<Sheet>,
}

impl Quantiles {
    pub fn new(draw: &Draw, (given, range): (Name, Interval), known: &Values) -> Self {
        let law = Conditional::new(draw, &[given], known);
        let shared = law.clone();
        let sheet = Sheet::new(Sheet::axis_on(range), Some(LOGITS), move |earlier| {
            let mut law = shared.clone();
            let profiles = earlier.map(|earlier| law.profile(&[earlier]).ok());
            Box::new(move |logit| {
                profiles.each_ref().map(|own| {
                    own.as_ref().map_or(f64::NAN, |own| own.axis.range.to_line(own.quantile(0, Tails::of_logit(logit))))
                })
            })
        });
        Self { law, ends: Program::of_names(&[given], &draw.ends(), known).machine(), sheet: Arc::new(sheet) }
    }

    /// NaN where they are too rough for that.
    pub fn interpolated(&mut self, logits: &Row, given: &Row) -> Row {
        let (places, ends) = (self.sheet.at(logits, given).0, self.ends.call(&[*given]));
        points_between(ends.output(0), ends.output(1), &places)
    }

    pub fn at(&mut self, logits: &Row, given: &Row) -> Row {
        let mut quantiles = self.interpolated(logits, given);
        for lane in 0..LANES {
            if !quantiles[lane].is_nan() || given[lane].is_nan() {
                continue;
            }
            let profile = self.law.profile(&[given[lane]]);
            quantiles[lane] = profile.map_or(f64::NAN, |own| own.quantile(0, Tails::of_logit(logits[lane])));
        }
        quantiles
    }
}

vectorized! {
    fn points_between(low: &Row, high: &Row, places: &Row) -> Row {
        Row::from_fn(|lane| Interval::new(low[lane], high[lane]).point(places[lane]).0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::tests::formula;
    use crate::model::draw::Family;

    #[test]
    fn a_copula_has_the_quantiles_of_its_closed_form_into_both_tails() {
        let density = formula("3 * (u * v)^(-3) * (u^(-2) + v^(-2) - 1)^(-5 / 2)");
        let draw = Draw { name: "v".into(), family: Family::Density, shapes: vec![density, 0.into(), 1.into()] };
        let logits = Row::from_fn(|lane| (lane * 37 % 64) as f64 / 3.0 - 10.0);
        let us = Row::from_fn(|lane| Interval::UNIT.point(lane as f64 / 3.0 - 12.0).0);
        let found = Quantiles::new(&draw, ("u".into(), Interval::UNIT), &Values::new()).at(&logits, &us);
        for (found, logit, u) in itertools::izip!(found.0, logits.0, us.0) {
            let right = ((Tails::of_logit(logit).below.powf(-2.0 / 3.0) - 1.0) / (u * u) + 1.0).powf(-0.5);
            assert!((found - right).abs() < 1e-6 * right.min(1.0 - right), "{found} against {right}");
        }
    }
}
