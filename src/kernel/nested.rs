//! The factor of an integrand that holds further integrals or roots, with the error that they bring.

use itertools::Itertools;

use super::Evaluator;
use super::bound::Bound;
use super::program::{Machine, Program};
use super::running::Running;
use crate::expr::{Expr, Name, Node, Values};
use crate::numeric::{Interval, Row};

pub struct Nested {
    parts: Vec<Part>,
    /// From the names and then the parts, to the factor and then its kinks.
    program: Program,
}

enum Part {
    /// A value and its error.
    Fixed([f64; 2]),
    /// A function of the names with these indices.
    Moving(Bound, Vec<usize>),
    /// A function of the last name.
    Running(Running),
}

impl Nested {
    /// The last of the names stays within the `range`.
    pub fn new(outputs: &[Expr], names: &[Name], range: Interval, known: &Values) -> Self {
        let (mut found, stand_in) = (Vec::new(), |index: usize| Name::from(&format!("@inner {index}")));
        let mut hide = |part: &Expr| {
            matches!(part.node(), Node::Bind(..)).then(|| {
                found.extend((!found.contains(part)).then(|| part.clone()));
                stand_in(found.iter().position(|own| own == part).expect("it was just added")).into()
            })
        };
        let outputs = outputs.iter().map(|output| output.rewrite(&mut hide)).collect_vec();
        let part = |expr: &Expr| match (0..names.len()).filter(|index| expr.has(names[*index])).collect_vec() {
            held if held.is_empty() => {
                let (value, error, scale) = Evaluator::new(known.clone()).found(expr);
                Part::Fixed([value, error].map(|size| size * scale.exp()))
            }
            _ if let Some(running) = Running::new(expr, names, range, known) => Part::Running(running),
            held => Part::Moving(Bound::new(expr, &held.iter().map(|index| names[*index]).collect_vec(), known), held),
        };
        let inputs = names.iter().copied().chain((0..found.len()).map(stand_in)).collect_vec();
        Self { parts: found.iter().map(part).collect(), program: Program::of_names(&inputs, &outputs, known) }
    }

    pub fn machine(&self) -> Machine {
        self.program.machine()
    }

    /// Runs the machine, whose names are set, and returns the factor's error.
    pub fn run(&self, machine: &mut Machine) -> Row {
        let first = machine.inputs() - self.parts.len();
        let names = (0..first).map(|index| *machine.input(index)).collect_vec();
        let estimate = |part: &Part| match part {
            Part::Fixed(estimate) => estimate.map(Row::splat),
            Part::Running(running) => running.estimates(&names[first - 1]),
            Part::Moving(bound, held) => bound.estimates(&held.iter().map(|index| &names[*index]).collect_vec()),
        };
        let estimates = self.parts.iter().map(estimate).collect_vec();
        (first..).zip(&estimates).for_each(|(input, [value, _])| machine.set(input, value));
        let (factor, mut error) = (*machine.run().output(0), Row::ZERO);
        for (input, [value, own]) in (first..).zip(&estimates) {
            machine.input(input).set(|lane| value[lane] + own[lane]);
            let moved = machine.run().output(0);
            error.update(|lane, error| error + (moved[lane] - factor[lane]).abs());
            machine.set(input, value);
        }
        machine.run();
        error
    }
}
