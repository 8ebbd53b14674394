//! Straight-line programs over rows of 64 numbers, and the machine that runs them.

use std::sync::Arc;

use itertools::Itertools;

use super::bound::Bound;
use super::incomplete::Tail;
use super::lookup::Lookup;
use super::plain::{apply, bend, sign};
use crate::expr::Func;
use crate::numeric::lanes::{Operand, exp, expm1, how_many, log, log1p, vectorized};
use crate::numeric::special::log_erfc;
use crate::numeric::{Real, Row};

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
pub struct Machine<T = f64> {
    steps: Arc<[Step]>,
    inputs: usize,
    outputs: Vec<usize>,
    registers: Vec<Row<T>>,
}

impl<T: Real> Machine<T> {
    /// In another precision.
    pub fn to<U: Real>(&self) -> Machine<U> {
        let registers = self.registers.iter().map(|row| row.to()).collect();
        Machine { steps: self.steps.clone(), inputs: self.inputs, outputs: self.outputs.clone(), registers }
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    #[inline(always)]
    pub fn input(&mut self, index: usize) -> &mut Row<T> {
        &mut self.registers[index]
    }

    pub fn inputs_mut(&mut self) -> &mut [Row<T>] {
        &mut self.registers[..self.inputs]
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, value: &impl Operand<T>) {
        self.registers[index].set(|lane| value.at(lane));
    }

    #[inline(always)]
    pub fn output(&self, index: usize) -> &Row<T> {
        &self.registers[self.outputs[index]]
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Row<T>> {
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
    pub fn call(&mut self, inputs: &[impl Operand<T>]) -> &Self {
        for (index, input) in inputs.iter().enumerate() {
            self.set(index, input);
        }
        self.run()
    }
}

#[inline(always)]
fn unary<T: Real>(out: &mut Row<T>, a: &Row<T>, f: impl Fn(T) -> T) {
    out.set(|lane| f(a[lane]));
}

#[inline(always)]
fn in_double<T: Real>(out: &mut Row<T>, a: &Row<T>, f: impl Fn(f64) -> f64) {
    out.set(|lane| T::of(f(a[lane].wide())));
}

#[inline(always)]
fn binary<T: Real>(out: &mut Row<T>, a: &Row<T>, b: &Row<T>, f: impl Fn(T, T) -> T) {
    out.set(|lane| f(a[lane], b[lane]));
}

vectorized! {
    fn execute<T: Real>(steps: &[Step], registers: &mut [Row<T>]) {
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
                Op::Sqrt => unary(out, a, T::sqrt),
                Op::Call(Func::Abs) => unary(out, a, T::abs),
                Op::Call(Func::Sign) => in_double(out, a, sign),
                // The two branches agree to rounding just below 0, so the division is seldom needed.
                Op::Call(Func::Bend) if how_many(|lane| a[lane] < T::of(-1e-9)) == 0 => unary(out, a, |s| T::one() + s),
                Op::Call(Func::Bend) => unary(out, a, bend),
                Op::Call(Func::Exp) => in_double(out, a, exp),
                Op::Call(Func::Log) => in_double(out, a, log),
                Op::Call(Func::Expm1) => in_double(out, a, expm1),
                Op::Log1p => in_double(out, a, log1p),
                op => *out = costly(op, step.operands, &|index| register(index).to()).to(),
            }
        }
    }
}

/// A step beside which copying its operands costs nothing.
#[inline(never)]
fn costly(op: &Op, operands: [usize; 3], register: &dyn Fn(usize) -> Row) -> Row {
    let operand = |index: usize| register(operands[index]);
    let all = |inputs: &[usize]| inputs.iter().map(|input| register(*input)).collect_vec();
    match op {
        Op::Call(func) => once_per_run(&operand(0), |x| apply(*func, x)),
        Op::LogErfc => log_erfc(&operand(0)),
        Op::LogTail(tail) => {
            let [a, b, c] = [0, 1, 2].map(operand);
            Row::from_fn(|lane| tail.log_share(a[lane], b[lane], c[lane]))
        }
        Op::Lookup(lookup) => lookup.at(&operand(0), &operand(2)),
        Op::Estimate(bound, inputs) => bound.estimates(&all(inputs).iter().collect_vec())[0],
        Op::Bound(bound, inputs) => bound.values(&all(inputs).iter().collect_vec()),
        _ => unreachable!("the other steps are cheap"),
    }
}

/// Calls the function once for each run of equal lanes, as padding and broadcasts make.
fn once_per_run(a: &Row, func: impl Fn(f64) -> f64) -> Row {
    let mut out = Row::ZERO;
    for lane in 0..a.len() {
        out[lane] = if lane > 0 && a[lane].to_bits() == a[lane - 1].to_bits() { out[lane - 1] } else { func(a[lane]) };
    }
    out
}
