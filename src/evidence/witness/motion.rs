//! How observations move with θ while their uniforms stay fixed, by finite differences. It never reads a slope's formula.

use itertools::Itertools;

use crate::expr::{Expr, Name, Values};
use crate::kernel::Program;
use crate::model::{Conditional, Draw, Equation};
use crate::numeric::{Interval, Profile, Row, Tails};

/// Each step is a quarter of the one before.
const STEPS: usize = 6;
/// Errors are estimates, so they are taken this many times over.
const CAUTION: f64 = 10.0;

/// Some observations, followed from one value of θ to others near it.
pub struct Motion {
    columns: Vec<Name>,
    known: Values,
    count: usize,
    theta: f64,
    /// The columns as they were given, and as they come back from their uniforms when those are off by their errors.
    still: [Vec<Row>; 2],
    /// For each step: its length, and the columns at both of its ends.
    moved: Vec<(f64, [Vec<Row>; 2])>,
}

/// A draw's law that moves with θ or with earlier draws. Its quantiles come from its density, by quadrature.
struct MovingLaw {
    law: Conditional,
    /// Which of θ and the earlier draws it depends on.
    inputs: Vec<usize>,
    last: (Vec<f64>, Option<Profile>),
}

impl MovingLaw {
    fn new(draw: &Draw, earlier: &[Name], known: &Values) -> Option<Self> {
        let (inputs, names): (Vec<usize>, Vec<Name>) =
            earlier.iter().copied().enumerate().filter(|(_, name)| draw.has(*name)).unzip();
        (!inputs.is_empty()).then(|| Self {
            law: Conditional::new(draw, &names, known),
            inputs,
            last: (Vec::new(), None),
        })
    }

    fn given(&mut self, rows: &[Row], lane: usize) -> Option<&Profile> {
        let given = self.inputs.iter().map(|input| rows[*input][lane]).collect_vec();
        if self.last.0 != given {
            self.last = (given.clone(), self.law.profile(&given).ok());
        }
        self.last.1.as_ref()
    }
}

/// The error of a distribution function, which shows in a total mass other than 1.
fn level_error(profile: &Profile) -> f64 {
    let total = profile.mesh.totals[0].map_or(f64::NAN, |total| total * profile.offset.exp());
    (total - 1.0).abs() + profile.mesh.error
}

impl Motion {
    /// Follows the observations in the first `count` lanes, up to `stride` to either side of the value of `theta` in `known`.
    pub fn new(equation: &Equation, theta: Name, known: &Values, columns: &[Row], count: usize, stride: f64) -> Self {
        let (centre, mut fixed) = (known[&theta], known.clone());
        fixed.remove(&theta);
        let draws = equation.draws.iter().map(|draw| draw.name).collect_vec();
        let names = [&[theta], &equation.columns[..], &draws].concat();
        let inverse = names.iter().map(|name| Expr::sym(*name).with_all(&equation.inverse)).collect_vec();
        let start = Program::of_names(&equation.columns, &inverse, known)
            .machine()
            .call(columns)
            .outputs()
            .copied()
            .collect_vec();

        let mut laws = Vec::new();
        for (position, draw) in (names.len() - draws.len()..).zip(&equation.draws) {
            let Some(mut law) = MovingLaw::new(draw, &names[..position], &fixed) else { continue };
            let level = |lane: usize| {
                law.given(&start, lane).map_or(Tails::UNKNOWN, |profile| profile.tails(0, start[position][lane]))
            };
            let levels = (0..count).map(level).collect_vec();
            laws.push((position, law, levels));
        }
        // A value that is censored stays at its limit.
        let moved = |name: &Name| {
            let (recorded, censor) = (Expr::sym(*name), equation.censors.iter().find(|own| own.column == *name));
            let own = recorded.with_all(&equation.generated);
            censor.map_or(own.clone(), |censor| own * censor.status + recorded * (-Expr::sym(censor.status) + 1))
        };
        let generated = equation.columns.iter().map(moved).collect_vec();
        let mut forward = Program::of_names(&names, &generated, &fixed).machine();
        // With a `doubt` of 1, every level and every column is off by its error.
        let mut at = |theta: f64, doubt: f64| {
            let mut rows = [&[Row::splat(theta)], &start[1..]].concat();
            for (position, law, levels) in &mut laws {
                for (lane, Tails { below, above }) in levels.iter().enumerate() {
                    rows[*position][lane] =
                        law.given(&rows, lane).filter(|_| !below.is_nan()).map_or(f64::NAN, |profile| {
                            let error = doubt * level_error(profile);
                            profile.quantile(0, Tails { below: below + error, above: above - error })
                        });
                }
            }
            let rounding = 1.0 + doubt * 2.0 * f64::EPSILON;
            forward.call(&rows).outputs().map(|row| Row(row.map(|value| value * rounding))).collect_vec()
        };
        let step = |index: usize| {
            let ends = [-1.0, 1.0].map(|side| centre + side * stride / 4f64.powi(index as i32));
            (ends[1] - ends[0], ends.map(|end| at(end, 0.0)))
        };
        let moved = (0..STEPS).map(step).collect();
        let still = [columns.to_vec(), at(centre, 1.0)];
        Self { columns: equation.columns.clone(), known: fixed, count, theta: centre, still, moved }
    }

    /// For each observation, an interval that holds the derivative in θ of a function of the columns.
    pub fn slopes(&self, function: &Expr) -> Vec<Interval> {
        let mut machine = Program::of_names(&self.columns, std::slice::from_ref(function), &self.known).machine();
        let mut values = |pair: &[Vec<Row>; 2]| pair.each_ref().map(|columns| *machine.call(columns).output(0));
        let [given, blurred] = values(&self.still);
        let moved = self.moved.iter().map(|(length, ends)| (*length, values(ends))).collect_vec();
        let slope = |lane: usize| {
            let quotients = moved.iter().map(|(length, [low, high])| (*length, (high[lane] - low[lane]) / length));
            let extrapolated =
                quotients.tuple_windows().map(|(long, short)| (short.0, (16.0 * short.1 - long.1) / 15.0));
            let blur = (blurred[lane] - given[lane]).abs() + f64::EPSILON * given[lane].abs();
            let estimates = extrapolated.tuple_windows().map(|((_, longer), (length, value), (_, shorter))| {
                let rounding = (blur + f64::EPSILON * (self.theta * value).abs()) / length;
                (value, (longer - value).abs() + (shorter - value).abs() + rounding)
            });
            let best = estimates.filter(|(_, error)| error.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1));
            best.map_or(Interval::LINE, |(value, error)| Interval::around(value, CAUTION * error))
        };
        (0..self.count).map(slope).collect()
    }
}
