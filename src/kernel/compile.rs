//! Expressions to programs: constants folded, shared parts computed once, registers reused.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bound::Bound;
use super::incomplete::Incomplete;
use super::lookup::{Hint, Lookup};
use super::plain::Evaluator;
use super::program::{Op, Program, Step};
use crate::expr::{Expr, Func, Name, Node, Values};
use crate::numeric::{Axis, Interval, Sheet};

const BOUND: &str = "@bound";

impl Program {
    /// Names in `known` are constants.
    pub fn of_names(inputs: &[Name], outputs: &[Expr], known: &Values) -> Self {
        Self::hot(inputs, outputs, known, &[])
    }

    /// For a program that runs very often: integrals and roots are interpolated in the inputs that have hints.
    pub fn hot(inputs: &[Name], outputs: &[Expr], known: &Values, hints: &[(Name, Hint)]) -> Self {
        Compiler::new(inputs, known, hints).finish(outputs)
    }
}

/// Values are numbered as they arise, and get registers at the end.
struct Compiler<'a> {
    inputs: &'a [Name],
    known: &'a Values,
    hints: &'a [(Name, Hint)],
    evaluator: Evaluator,
    values: FxHashMap<Expr, usize>,
    varying: FxHashMap<Expr, bool>,
    constants: Vec<(usize, f64)>,
    steps: Vec<Step>,
    count: usize,
}

impl<'a> Compiler<'a> {
    fn new(inputs: &'a [Name], known: &'a Values, hints: &'a [(Name, Hint)]) -> Self {
        Self {
            inputs,
            known,
            hints,
            evaluator: Evaluator::new(known.clone()),
            values: inputs.iter().copied().map(Expr::sym).zip(0..).collect(),
            varying: inputs.iter().map(|input| (Expr::sym(*input), true)).collect(),
            constants: Vec::new(),
            steps: Vec::new(),
            count: inputs.len(),
        }
    }

    fn names_in(&self, expr: &Expr) -> Vec<Name> {
        self.inputs.iter().copied().filter(|name| expr.has(*name)).collect()
    }

    fn varies(&mut self, expr: &Expr) -> bool {
        if let Some(known) = self.varying.get(expr) {
            return *known;
        }
        let varies = match expr.node() {
            Node::Bind(..) | Node::Average(..) => !self.names_in(expr).is_empty(),
            node => node.children().iter().any(|child| self.varies(child)),
        };
        self.varying.insert(expr.clone(), varies);
        varies
    }

    fn constant(&mut self, value: f64) -> usize {
        if let Some((index, _)) = self.constants.iter().find(|(_, known)| known.to_bits() == value.to_bits()) {
            return *index;
        }
        self.constants.push((self.count, value));
        self.count += 1;
        self.count - 1
    }

    fn emit(&mut self, op: Op, operands: &[usize]) -> usize {
        self.steps.push(Step {
            op,
            operands: [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)]),
            target: self.count,
        });
        self.count += 1;
        self.count - 1
    }

    fn value(&mut self, expr: &Expr) -> usize {
        if let Some(value) = self.values.get(expr) {
            return *value;
        }
        let value = match expr.node() {
            _ if !self.varies(expr) => {
                let value = self.evaluator.value(expr);
                self.constant(value)
            }
            Node::Call(Func::Log, size)
                if let Some(own) = Incomplete::read(size.argument_of(Func::Abs).unwrap_or(size)) =>
            {
                let operands = [self.log_tail(&own), self.value(&own.factor.log_abs())];
                self.emit(Op::Add, &operands)
            }
            _ if let Some(own) = Incomplete::read(expr) => {
                let logarithm = self.log_tail(&own);
                let operands = [self.emit(Op::Call(Func::Exp), &[logarithm]), self.value(&own.factor)];
                self.emit(Op::Mul, &operands)
            }
            _ if !expr.is_closed_form()
                && !self.hints.is_empty()
                && let Some(value) = self.lookup(expr) =>
            {
                value
            }
            Node::Add(_) if let Some((power, factor)) = expr.as_expm1() => {
                self.value(&(power.call(Func::Expm1) * factor))
            }
            Node::Add(terms) => self.sum(terms),
            Node::Mul(_) | Node::Pow(_) => {
                let (above, below) = self.fraction(expr);
                self.quotient(&above, &below)
            }
            Node::Call(Func::Log, tail) if let Some(argument) = tail.argument_of(Func::Erfc) => {
                let argument = self.value(argument);
                self.emit(Op::LogErfc, &[argument])
            }
            Node::Call(Func::Log, sum) if let Some(rest) = sum.beside_one() => {
                let rest = self.value(&rest);
                self.emit(Op::Log1p, &[rest])
            }
            Node::Call(func, argument) => {
                let argument = self.value(argument);
                self.emit(Op::Call(*func), &[argument])
            }
            node @ (Node::Max([first, second]) | Node::Else([first, second])) => {
                let operands = [self.value(first), self.value(second)];
                self.emit(if matches!(node, Node::Max(_)) { Op::Max } else { Op::Else }, &operands)
            }
            // One integral is taken once, whatever its variable is called.
            Node::Bind(binder, variable, [body, low, high]) if *variable != BOUND && !body.has(BOUND.into()) => {
                self.value(&body.with(*variable, &Expr::sym(BOUND)).bind(*binder, BOUND.into(), low, high))
            }
            Node::Bind(..) | Node::Average(..) => {
                let names = self.names_in(expr);
                let operands: Vec<usize> = names.iter().map(|name| self.values[&Expr::sym(*name)]).collect();
                self.emit(Op::Bound(Arc::new(Bound::new(expr, &names, self.known)), operands[..].into()), &operands)
            }
            Node::Num(_) | Node::Sym(_) => unreachable!("a leaf is an input or a constant"),
        };
        self.values.insert(expr.clone(), value);
        value
    }

    fn log_tail(&mut self, own: &Incomplete) -> usize {
        let arguments: Vec<usize> = own.arguments.iter().map(|argument| self.value(argument)).collect();
        let operands = [self.emit(Op::LogTail(own.tail), &arguments), self.value(&own.log_scale)];
        self.emit(Op::Add, &operands)
    }

    /// An interpolant for an integral of one column and the parameter, or for any costly expression in the parameter alone.
    fn lookup(&mut self, expr: &Expr) -> Option<usize> {
        let (mut column, mut parameter, names) = (None, None, self.names_in(expr));
        for name in &names {
            let is_new = match self.hints.iter().find(|(own, _)| own == name)? {
                (_, Hint::Column(typical)) => {
                    column.replace((*name, typical)).is_none() && matches!(expr.node(), Node::Bind(..))
                }
                (_, Hint::Parameter(range)) => parameter.replace((*name, Sheet::axis_on(*range))).is_none(),
            };
            is_new.then_some(())?;
        }
        // The parameter may come in only through a value that is held at 1 or more, and that is then the smoother input.
        let is_held = |part: &Expr| {
            matches!(part.node(), Node::Max([_, least]) if least.is_one())
                && part.is_closed_form()
                && parameter.is_some_and(|(name, _)| {
                    part.has(name) && part.names().iter().all(|own| *own == name || !self.inputs.contains(own))
                })
        };
        let (holds, stand_in) = (expr.find(is_held), Name::from("@held"));
        let in_hold = |hold: &Expr| {
            Some((hold.clone(), expr.replace(hold, &stand_in.into())))
                .filter(|own| parameter.is_some_and(|(name, _)| !own.1.has(name)))
        };
        let (input, expr, parameter) = match holds.iter().find_map(in_hold) {
            // The values at two holds then share the interpolant, whatever multiplies each.
            Some(_) if matches!(expr.node(), Node::Mul(_) | Node::Pow(_)) => return None,
            Some((hold, expr)) => {
                (Some(hold), expr, Some((stand_in, Axis { range: Interval::POSITIVE, centre: -1e-6, scale: 1.0 })))
            }
            None if holds.is_empty() || matches!(expr.node(), Node::Bind(..)) => {
                (parameter.map(|own| own.0.into()), expr.clone(), parameter)
            }
            None => return None,
        };
        let operands: Vec<usize> =
            column.map(|own| own.0.into()).iter().chain(&input).map(|own| self.value(own)).collect();
        Some(self.emit(Op::Lookup(Lookup::shared(&expr, column, parameter, self.known)), &operands))
    }

    fn sum(&mut self, terms: &[Expr]) -> usize {
        let (mut varying, fixed): (Vec<&Expr>, Vec<&Expr>) = terms.iter().partition(|term| self.varies(term));
        varying.sort_by_key(|term| term.factors().len());
        let offset: f64 = fixed.iter().map(|term| self.evaluator.value(term)).sum();
        let mut total = (offset != 0.0).then(|| self.constant(offset));
        for term in varying {
            total = Some(match total {
                None => self.value(term),
                Some(total) => self.add_to(total, term),
            });
        }
        total.expect("a varying sum has a varying term")
    }

    fn add_to(&mut self, total: usize, term: &Expr) -> usize {
        if self.values.contains_key(term) || !matches!(term.node(), Node::Mul(_)) {
            let term = self.value(term);
            return self.emit(Op::Add, &[total, term]);
        }
        let (above, below) = self.fraction(term);
        match &above[..] {
            [factor, rest @ ..] if !rest.is_empty() => {
                let (negated, rest) = (self.constants.contains(&(*factor, -1.0)), self.quotient(rest, &below));
                if negated {
                    self.emit(Op::Sub, &[total, rest])
                } else {
                    self.emit(Op::MulAdd, &[*factor, rest, total])
                }
            }
            _ => {
                let term = self.quotient(&above, &below);
                self.emit(Op::Add, &[total, term])
            }
        }
    }

    /// The values to multiply by, with the constant first, and those to divide by.
    fn fraction(&mut self, expr: &Expr) -> (Vec<usize>, Vec<usize>) {
        let (varying, fixed): (Vec<Expr>, Vec<Expr>) =
            expr.factors().iter().cloned().partition(|factor| self.varies(factor));
        let scale = self.evaluator.value(&fixed.into_iter().product());
        let mut above: Vec<usize> = (scale != 1.0).then(|| self.constant(scale)).into_iter().collect();
        let mut below = Vec::new();
        for factor in varying {
            match factor.node() {
                Node::Pow([base, exponent]) if !self.values.contains_key(&factor) => {
                    let power = if self.varies(exponent) { f64::NAN } else { self.evaluator.value(exponent) };
                    if (2.0 * power).fract() == 0.0 {
                        let base = self.value(base);
                        let value = self.power(base, power.abs());
                        if power < 0.0 { below.push(value) } else { above.push(value) }
                    } else {
                        let logarithm = self.value(&(exponent * base.log()));
                        above.push(self.emit(Op::Call(Func::Exp), &[logarithm]));
                    }
                }
                _ => above.push(self.value(&factor)),
            }
        }
        (above, below)
    }

    fn quotient(&mut self, above: &[usize], below: &[usize]) -> usize {
        let mut product = |values: &[usize]| values.iter().copied().reduce(|a, b| self.emit(Op::Mul, &[a, b]));
        let (above, below) = (product(above), product(below));
        let above = above.unwrap_or_else(|| self.constant(1.0));
        below.map_or(above, |below| self.emit(Op::Div, &[above, below]))
    }

    /// A whole or half-integer power, by squaring.
    fn power(&mut self, base: usize, power: f64) -> usize {
        if power <= 1.0 {
            return if power == 1.0 {
                base
            } else if power == 0.0 {
                self.constant(1.0)
            } else {
                self.emit(Op::Sqrt, &[base])
            };
        }
        let odd_part = if power.fract() > 0.0 { 0.5 } else { power % 2.0 };
        let operands = if odd_part > 0.0 {
            [self.power(base, power - odd_part), self.power(base, odd_part)]
        } else {
            [self.power(base, power / 2.0); 2]
        };
        self.emit(Op::Mul, &operands)
    }

    fn finish(mut self, outputs: &[Expr]) -> Program {
        // A Bessel function overflows long before the ratios and logarithms that hold it do.
        let overflows = |own: &Expr| {
            !own.find(|part| matches!(part.node(), Node::Call(Func::Bessel(own), _) if !own.is_scaled)).is_empty()
        };
        let safe = |output: &Expr| if overflows(output) { output.overflow_free() } else { output.clone() };
        let outputs: Vec<usize> = outputs.iter().map(|output| self.value(&safe(output))).collect();
        let fixed: Vec<usize> = (0..self.inputs.len()).chain(self.constants.iter().map(|(value, _)| *value)).collect();
        let mut last_use = vec![0; self.count];
        for (time, step) in self.steps.iter().enumerate() {
            step.operands.iter().for_each(|operand| last_use[*operand] = time);
        }
        fixed.iter().chain(&outputs).for_each(|value| last_use[*value] = usize::MAX);

        let mut register_of = vec![0; self.count];
        fixed.iter().enumerate().for_each(|(register, value)| register_of[*value] = register);
        let (mut registers, mut free) = (fixed.len(), Vec::new());
        for (time, step) in self.steps.iter_mut().enumerate() {
            register_of[step.target] = free.pop().unwrap_or(registers);
            step.target = register_of[step.target];
            registers = registers.max(step.target + 1);
            for operand in &mut step.operands {
                if last_use[*operand] == time {
                    last_use[*operand] = usize::MAX;
                    free.push(register_of[*operand]);
                }
                *operand = register_of[*operand];
            }
        }
        Program {
            steps: self.steps.into(),
            constants: self.constants.into_iter().map(|(value, number)| (register_of[value], number)).collect(),
            inputs: self.inputs.len(),
            registers,
            outputs: outputs.into_iter().map(|value| register_of[value]).collect(),
        }
    }
}
