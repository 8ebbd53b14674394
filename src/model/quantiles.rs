//! The quantiles of a density that depends on one earlier draw, interpolated in that draw and in the logit of the level.

use std::sync::Arc;

use super::{Conditional, Draw};
use crate::expr::{Name, Values};
use crate::kernel::{Machine, Program};
use crate::numeric::{Axis, Interval, Row, Sheet, Tails};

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
    pub fn new(draw: &Draw, given: &Draw, known: &Values) -> Self {
        let (names, [low, high]): ([Name; 1], _) = ([given.name], given.ends().map(|end| end.value(known)));
        let law = Conditional::new(draw, &names, known);
        let shared = law.clone();
        let sheet = Sheet::new(Sheet::axis_on(Interval::new(low, high)), Some(LOGITS), move |earlier| {
            let mut law = shared.clone();
            let profiles = earlier.map(|earlier| law.profile(&[earlier]).ok());
            Box::new(move |logit| {
                profiles.each_ref().map(|own| {
                    own.as_ref().map_or(f64::NAN, |own| own.axis.range.to_line(own.quantile(0, Tails::of_logit(logit))))
                })
            })
        });
        Self { law, ends: Program::of_names(&names, &draw.ends(), known).machine(), sheet: Arc::new(sheet) }
    }

    pub fn at(&mut self, logits: &Row, given: &Row) -> Row {
        let ((places, missing), ends) = (self.sheet.at(logits, given), self.ends.call(&[*given]));
        let mut quantiles =
            Row::from_fn(|lane| Interval::new(ends.output(0)[lane], ends.output(1)[lane]).point(places[lane]).0);
        for lane in missing {
            let profile = self.law.profile(&[given[lane]]);
            quantiles[lane] = profile.map_or(f64::NAN, |own| own.quantile(0, Tails::of_logit(logits[lane])));
        }
        quantiles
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
        let given = Draw { name: "u".into(), family: Family::Uniform, shapes: Vec::new() };
        let draw = Draw { name: "v".into(), family: Family::Density, shapes: vec![density, 0.into(), 1.into()] };
        let logits = Row::from_fn(|lane| (lane * 37 % 64) as f64 / 3.0 - 10.0);
        let us = Row::from_fn(|lane| Interval::UNIT.point(lane as f64 / 3.0 - 12.0).0);
        let found = Quantiles::new(&draw, &given, &Values::new()).at(&logits, &us);
        for (found, logit, u) in itertools::izip!(found.0, logits.0, us.0) {
            let right = ((Tails::of_logit(logit).below.powf(-2.0 / 3.0) - 1.0) / (u * u) + 1.0).powf(-0.5);
            assert!((found - right).abs() < 1e-6 * right.min(1.0 - right), "{found} against {right}");
        }
    }
}
