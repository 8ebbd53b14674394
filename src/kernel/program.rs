//! Straight-line programs over rows of 64 numbers, and the machine that runs them.

use std::sync::Arc;

use super::bound::Bound;
use super::incomplete::Tail;
use super::lookup::Lookup;
use super::plain::{apply, bend, sign};
use crate::expr::Func;
use crate::numeric::Row;
use crate::numeric::lanes::{Operand, exp, expm1, log, log1p, vectorized};
use crate::numeric::special::log_erfc;

#[derive(Clone)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    /// a·b + c
    MulAdd,
    Sqrt,
    Max,
    Else,
    Call(Func),
    /// As one step, which does not underflow.
    LogErfc,
    Log1p,
    /// The logarithm of a tail's share.
    LogTail(Tail),
    /// An integral or a root, as a function of these inputs.
    Bound(Arc<Bound>, Arc<[usize]>),
    /// The same, however large its error is.
    Estimate(Arc<Bound>, Arc<[usize]>),
    /// Of a column, the parameter, or both in that order.
    Lookup(Arc<Lookup>),
}

#[derive(Clone)]
pub struct Step {
    pub op: Op,
    /// Registers, none of them the target. The last is repeated to make three.
    pub operands: [usize; 3],
    pub target: usize,
}

/// The inputs are the first registers.
#[derive(Clone)]
pub struct Program {
    pub(super) steps: Arc<[Step]>,
    pub(super) constants: Vec<(usize, f64)>,
    pub(super) inputs: usize,
    pub(super) registers: usize,
    pub(super) outputs: Vec<usize>,
}

impl Program {
    pub fn machine(&self) -> Machine {
        let mut registers = vec![Row::ZERO; self.registers];
        for (register, value) in &self.constants {
            registers[*register] = Row::splat(*value);
        }
        Machine { steps: self.steps.clone(), inputs: self.inputs, outputs: self.outputs.clone(), registers }
    }

    /// A machine with its first inputs set.
    pub fn loaded(&self, inputs: &[&Row]) -> Machine {
        let mut machine = self.machine();
        inputs.iter().enumerate().for_each(|(index, row)| machine.set(index, *row));
        machine
    }

    /// With a value even for the integrals that do not settle, as one of mere rounding never does. The caller needs a guard.
    pub fn lenient(self) -> Self {
        let lenient = |step: &Step| match &step.op {
            Op::Bound(bound, inputs) => Step { op: Op::Estimate(bound.clone(), inputs.clone()), ..*step },
            _ => step.clone(),
        };
        Self { steps: self.steps.iter().map(lenient).collect(), ..self }
    }

    /// A rough cost per lane, in additions.
    pub fn cost(&self) -> usize {
        let cost = |step: &Step| match &step.op {
            Op::Add | Op::Sub | Op::Mul | Op::MulAdd | Op::Max | Op::Else | Op::Call(Func::Abs | Func::Sign) => 1,
            Op::Div | Op::Sqrt | Op::Call(Func::Bend) => 4,
            Op::Call(Func::Exp | Func::Log | Func::Expm1) | Op::Log1p => 10,
            Op::LogErfc => 70,
            Op::Call(_) | Op::LogTail(_) | Op::Lookup(_) => 300,
            Op::Bound(bound, _) | Op::Estimate(bound, _) => bound.cost(),
        };
        self.steps.iter().map(cost).sum()
    }
}

/// A program with its working memory. Inputs keep their values from run to run.
#[derive(Clone)]
pub struct Machine {
    steps: Arc<[Step]>,
    inputs: usize,
    outputs: Vec<usize>,
    registers: Vec<Row>,
}

impl Machine {
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    #[inline(always)]
    pub fn input(&mut self, index: usize) -> &mut Row {
        &mut self.registers[index]
    }

    pub fn inputs_mut(&mut self) -> &mut [Row] {
        &mut self.registers[..self.inputs]
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, value: &impl Operand) {
        self.registers[index].set(|lane| value.at(lane));
    }

    #[inline(always)]
    pub fn output(&self, index: usize) -> &Row {
        &self.registers[self.outputs[index]]
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Row> {
        self.outputs.iter().map(|register| &self.registers[*register])
    }

    #[inline(always)]
    pub fn run(&mut self) -> &Self {
        crate::workers::stop_if_interrupted();
        if !self.steps.is_empty() {
            execute(&self.steps, &mut self.registers);
        }
        self
    }

    /// Sets the first inputs, and runs.
    pub fn call(&mut self, inputs: &[impl Operand]) -> &Self {
        for (index, input) in inputs.iter().enumerate() {
            self.set(index, input);
        }
        self.run()
    }
}

#[inline(always)]
fn unary(out: &mut Row, a: &Row, f: impl Fn(f64) -> f64) {
    out.set(|lane| f(a[lane]));
}

#[inline(always)]
fn binary(out: &mut Row, a: &Row, b: &Row, f: impl Fn(f64, f64) -> f64) {
    out.set(|lane| f(a[lane], b[lane]));
}

vectorized! {
    fn execute(steps: &[Step], registers: &mut [Row]) {
        for step in steps {
            let (before, rest) = registers.split_at_mut(step.target);
            let (out, after) = rest.split_first_mut().expect("the target is a register");
            let register = |register: usize| match register {
                register if register < step.target => &before[register],
                register => &after[register - step.target - 1],
            };
            let operand = |index: usize| register(step.operands[index]);
            let a = operand(0);
            match &step.op {
                Op::Add => binary(out, a, operand(1), |a, b| a + b),
                Op::Sub => binary(out, a, operand(1), |a, b| a - b),
                Op::Mul => binary(out, a, operand(1), |a, b| a * b),
                Op::Div => binary(out, a, operand(1), |a, b| a / b),
                Op::Max => binary(out, a, operand(1), |a, b| if a > b { a } else { b }),
                Op::Else => binary(out, a, operand(1), |a, b| if a.is_finite() { a } else { b }),
                Op::MulAdd => {
                    let (b, c) = (operand(1), operand(2));
                    out.set(|lane| a[lane].mul_add(b[lane], c[lane]));
                }
                Op::Sqrt => unary(out, a, f64::sqrt),
                Op::Call(Func::Abs) => unary(out, a, f64::abs),
                Op::Call(Func::Sign) => unary(out, a, sign),
                // The two branches agree to rounding just below 0, so the division is seldom needed.
                Op::Call(Func::Bend) if a.iter().map(|s| u64::from(*s < -1e-9)).sum::<u64>() == 0 => unary(out, a, |s| 1.0 + s),
                Op::Call(Func::Bend) => unary(out, a, bend),
                Op::Call(Func::Exp) => unary(out, a, exp),
                Op::Call(Func::Log) => unary(out, a, log),
                Op::Call(Func::Expm1) => unary(out, a, expm1),
                Op::Log1p => unary(out, a, log1p),
                Op::Call(func) => once_per_run(out, a, |x| apply(*func, x)),
                Op::LogErfc => *out = log_erfc(a),
                Op::LogTail(tail) => out.set(|lane| tail.log_share(a[lane], operand(1)[lane], operand(2)[lane])),
                Op::Lookup(lookup) => *out = lookup.at(a, operand(2)),
                Op::Estimate(bound, inputs) => *out = bound.estimates(&inputs.iter().copied().map(register).collect::<Vec<_>>())[0],
                Op::Bound(bound, inputs) => *out = bound.values(&inputs.iter().copied().map(register).collect::<Vec<_>>()),
            }
        }
    }
}

/// Calls the function once for each run of equal lanes, as padding and broadcasts make.
fn once_per_run(out: &mut Row, a: &Row, func: impl Fn(f64) -> f64) {
    for lane in 0..a.len() {
        out[lane] = if lane > 0 && a[lane].to_bits() == a[lane - 1].to_bits() { out[lane - 1] } else { func(a[lane]) };
    }
}
