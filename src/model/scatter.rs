//! Fixed random points all over the parameter's range, on which claims about expressions are tried.

use itertools::Itertools;
use rand::SeedableRng;

use super::law::Draw;
use super::sampler::{Generator, Sampler};
use super::{Equation, Frame};
use crate::expr::{Expr, Func, Name, Values};
use crate::kernel::Program;
use crate::numeric::{Interval, LANES, Row};

/// The sample size in every trial.
pub const TRIAL_SIZE: usize = 5;

/// 64 small data sets, each with its own value of the parameter.
#[derive(Clone)]
pub struct Scatter {
    /// The parameters, the draws and the columns.
    names: Vec<Name>,
    /// For each observation, a row for each name.
    observations: Vec<Vec<Row>>,
    known: Values,
}

impl Scatter {
    pub fn draw(draws: &[Draw], columns: &[(Name, Expr)], frame: &Frame) -> Self {
        Self::make(draws, columns, frame, |sampler, generator| {
            sampler.draw(generator);
        })
    }

    /// With the draws spread far into their tails.
    pub fn wide(equation: &Equation, frame: &Frame) -> Self {
        let (draws, known) = (&equation.draws, frame.values_with_size(TRIAL_SIZE));
        let names: Vec<Name> = frame.parameter_names().into_iter().chain(draws.iter().map(|draw| draw.name)).collect();
        Self::make(draws, &equation.generated, frame, |sampler, generator| {
            let [first, second] = [(); 2].map(|()| {
                sampler.draw(generator);
                sampler.inputs.clone()
            });
            for (draw, position) in draws.iter().zip(frame.parameters.len()..) {
                let mut ends = Program::of_names(&names, &draw.ends(), &known).machine();
                let ends = ends.call(&sampler.inputs);
                sampler.inputs[position].set(|lane| {
                    // The gap between two draws is stretched, which widens a normal fivefold.
                    let support = Interval::new(ends.output(0)[lane], ends.output(1)[lane]);
                    let [a, b] = [&first, &second].map(|rows| support.to_line(rows[position][lane]));
                    let step = 3.0 * (a - b);
                    support.point(a + if support == Interval::LINE { step } else { step.clamp(-12.0, 4.0) }).0
                });
            }
        })
    }

    fn make(
        draws: &[Draw],
        columns: &[(Name, Expr)],
        frame: &Frame,
        mut fill: impl FnMut(&mut Sampler, &mut Generator),
    ) -> Self {
        let (parameters, known) = (frame.parameter_names(), frame.values_with_size(TRIAL_SIZE));
        let mut sampler = Sampler::new(draws, columns, &parameters, &known);
        for (row, parameter) in sampler.inputs.iter_mut().zip(&frame.parameters) {
            let probes = parameter.probes();
            row.set(|lane| probes[lane % probes.len()]);
        }
        let mut generator = Generator::seed_from_u64(1);
        let observe = |_| {
            fill(&mut sampler, &mut generator);
            let columns: Vec<Row> = sampler.transform().outputs().copied().collect();
            [sampler.inputs.clone(), columns].concat()
        };
        let names = parameters
            .iter()
            .copied()
            .chain(draws.iter().map(|draw| draw.name))
            .chain(columns.iter().map(|(name, _)| *name));
        Self { observations: (0..TRIAL_SIZE).map(observe).collect(), names: names.collect(), known }
    }

    /// The same data, each set paired with other sets' values of the parameter.
    pub fn crossed(&self) -> Self {
        let mut crossed = self.clone();
        crossed.observations.iter_mut().zip([1, 3, 5, 7, 11]).for_each(|(rows, turn)| rows[0].rotate_left(turn));
        crossed
    }

    /// The same data sets, each paired with one other value of the parameter.
    pub fn shifted(&self) -> Self {
        let mut shifted = self.clone();
        shifted.observations.iter_mut().for_each(|rows| rows[0].rotate_left(4));
        shifted
    }

    /// The value at every observation. A `mean` or an `sd` is over the observation's data set.
    pub fn values(&self, expr: &Expr) -> Vec<f64> {
        let aggregates = expr.find(|part| part.argument_of(Func::Mean).or(part.argument_of(Func::Sd)).is_some());
        let aggregate = |part: &Expr| {
            let values = self.values(&part.node().children()[0]);
            Row::from_fn(|lane| {
                let own = || values.iter().skip(lane).step_by(LANES);
                let mean = own().sum::<f64>() / TRIAL_SIZE as f64;
                let variance = own().map(|value| (value - mean).powi(2)).sum::<f64>() / (TRIAL_SIZE - 1) as f64;
                if part.argument_of(Func::Mean).is_some() { mean } else { variance.sqrt() }
            })
        };
        let totals: Vec<Row> = aggregates.iter().map(aggregate).collect();
        let inputs: Vec<Expr> =
            aggregates.iter().cloned().chain(self.names.iter().map(|name| Expr::sym(*name))).collect();
        let mut machine = Program::new(&inputs, std::slice::from_ref(expr), &self.known).machine();
        self.observations.iter().flat_map(|rows| machine.call(&[&totals[..], rows].concat()).output(0).0).collect()
    }

    /// The first parameter's value at an index of `values`.
    pub fn theta(&self, index: usize) -> f64 {
        self.observations[index / LANES][0][index % LANES]
    }

    /// Names a point, for a message.
    pub fn describe(&self, index: usize) -> String {
        format!("{} = {}", self.names[0], crate::format::significant(self.theta(index), 4))
    }

    /// 1 or −1, if no point has the other sign.
    pub fn sign(&self, expr: &Expr) -> Option<i64> {
        let values = self.values(expr);
        values.iter().filter(|value| value.is_normal()).map(|value| value.signum() as i64).all_equal_value().ok()
    }

    /// Where two expressions differ. A few points may, since rounding ruins the extreme ones.
    pub fn difference(&self, a: &Expr, b: &Expr) -> Option<usize> {
        let (a, b) = (self.values(a), self.values(b));
        let finite: Vec<usize> = (0..a.len()).filter(|at| a[*at].is_finite() && b[*at].is_finite()).collect();
        let apart: Vec<usize> = finite
            .iter()
            .copied()
            .filter(|at| (a[*at] - b[*at]).abs() > 1e-7 * (a[*at].abs() + b[*at].abs()) + 1e-11)
            .collect();
        if 4 * finite.len() < a.len() {
            return (0..a.len()).find(|at| !finite.contains(at));
        }
        apart.first().copied().filter(|_| 12 * apart.len() > finite.len())
    }

    pub fn agree(&self, a: &Expr, b: &Expr) -> bool {
        self.difference(a, b).is_none()
    }
}
