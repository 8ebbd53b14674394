//! Positions that fill all of space, for the numbers that the data and the parameter space allow.
//!
//! The first level is the interest. Each later one opens a nuisance parameter's range, given those before it, onto the line.

use itertools::Itertools;

use super::probit::Probit;
use crate::algebra::Domain;
use crate::density::{Coordinates, Plan};
use crate::expr::{Binder, Expr};
use crate::kernel::{Machine, Program};
use crate::model::{Equation, Frame, Point};
use crate::numeric::lanes::{Operand, exp, log, vectorized};
use crate::numeric::mode::Position;
use crate::numeric::{Interval, LANES, Row};

#[derive(Clone)]
pub struct Chart {
    pub coordinates: Coordinates,
    /// Where the coordinates hold the interest's argument in its place.
    probit: Option<Probit>,
    levels: Vec<Level>,
    /// What must be positive, and sets no level's ends.
    checks: Vec<Rowwise>,
    /// Those that are no level stay at 0.
    pub numbers: Vec<Row>,
}

#[derive(Clone)]
struct Level {
    number: usize,
    is_logarithm: bool,
    /// Each gives an end, and a value that is positive if the level must lie above it.
    limits: Vec<Rowwise>,
    ends: [Row; 2],
    /// The logarithm of the map's derivative, summed up to this level.
    stretch: Row,
}

/// A program of the numbers that runs for each observation, or just once if it holds no column.
#[derive(Clone)]
struct Rowwise {
    machine: Machine,
    width: usize,
}

impl Level {
    #[inline(always)]
    fn span(&self, lane: usize) -> Span {
        Span {
            range: Interval::new(self.ends[0][lane], self.ends[1][lane]),
            is_soft: self.is_logarithm && !self.limits.is_empty(),
        }
    }
}

impl Rowwise {
    fn new(plan: &Plan, outputs: &[Expr]) -> Self {
        let columns = if outputs.iter().any(|own| own.has_any(&plan.columns)) { &plan.columns[..] } else { &[] };
        let program = Program::of_names(&[&plan.parameters, columns].concat(), outputs, &plan.known);
        Self { machine: program.machine(), width: columns.len() }
    }

    fn each<T: Operand>(&mut self, numbers: &[Row], raw: &[T], mut visit: impl FnMut(&Machine)) {
        numbers.iter().enumerate().for_each(|(index, number)| self.machine.set(index, number));
        if self.width == 0 {
            return visit(self.machine.run());
        }
        for columns in raw.chunks(self.width) {
            columns.iter().enumerate().for_each(|(index, column)| self.machine.set(numbers.len() + index, column));
            visit(self.machine.run());
        }
    }
}

/// What is positive where an observation allows the parameters, without the factors that are so anyway.
pub fn support(equation: &Equation, frame: &Frame) -> Vec<Expr> {
    let (parameters, outcomes) = (frame.parameter_names(), equation.outcomes.crossed());
    let binds = |gap: &&Expr| {
        equation.support_moves && gap.has_any(&parameters) && outcomes.never_negative(gap).grounds().is_none()
    };
    let bare = |gap: &Expr| {
        let sign = |factor: &Expr| match factor.has_any(&equation.columns) {
            true => equation.domain.sign(factor),
            false => frame.region().sign(factor).map(|(sign, _)| sign),
        };
        let factors = equation.domain.simplify(&frame.settle(gap)).factors().to_vec();
        factors.into_iter().map(|factor| sign(&factor).map_or(factor, Expr::int)).product::<Expr>()
    };
    equation.constraints.iter().filter(binds).map(bare).unique().collect()
}

impl Chart {
    /// `order` has the indices of the numbers that are levels. The `gaps` must be positive.
    pub fn new(
        plan: &mut Plan,
        coordinates: Coordinates,
        probit: Option<Probit>,
        order: &[usize],
        gaps: &[Expr],
    ) -> Self {
        plan.keeps_raw |= gaps.iter().any(|gap| gap.has_any(&plan.columns));
        let level = |number: &usize| Level {
            number: *number,
            is_logarithm: coordinates.openings[*number].range != Interval::LINE,
            limits: Vec::new(),
            ends: WHOLE,
            stretch: Row::ZERO,
        };
        let (mut levels, mut checks) = (order.iter().map(level).collect_vec(), Vec::new());
        for gap in gaps {
            let last = order.iter().rposition(|own| gap.has(plan.parameters[*own])).unwrap_or(0);
            let name = plan.parameters[order[last]];
            let closed = Domain::default().isolate(gap, name, &0.into()).map(|inverse| inverse.value);
            let end =
                closed.clone().unwrap_or_else(|| gap.bind(Binder::Root, name, &-Expr::infinity(), &Expr::infinity()));
            levels[last].limits.push(Rowwise::new(plan, &[end.clone(), gap.diff(name).with(name, &end)]));
            // With no end in some lane, the gap may be negative throughout.
            let is_checked = closed.is_none() || !gap.has_any(&plan.columns) || last > 0;
            checks.extend(is_checked.then(|| Rowwise::new(plan, std::slice::from_ref(gap))));
        }
        Self { numbers: vec![Row::ZERO; plan.parameters.len()], coordinates, probit, levels, checks }
    }

    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    /// Whether the data set some level's ends.
    pub fn follows_data(&self) -> bool {
        self.levels.iter().flat_map(|level| &level.limits).chain(&self.checks).any(|own| own.width > 0)
    }

    /// Whether an end of a level may be set by one constraint here and by another there, which makes a kink.
    pub fn has_corners(&self) -> bool {
        !self.checks.is_empty()
    }

    /// In the first lane, given the levels before it.
    fn span(&self, level: usize) -> Span {
        self.levels[level].span(0)
    }

    /// Call for new data.
    pub fn load<T: Operand>(&mut self, raw: &[T]) {
        self.find_ends(0, raw);
    }

    fn find_ends<T: Operand>(&mut self, level: usize, raw: &[T]) {
        if let Some(Level { limits, ends, .. }) = self.levels.get_mut(level).filter(|own| !own.limits.is_empty()) {
            *ends = WHOLE;
            limits.iter_mut().for_each(|limit| limit.each(&self.numbers, raw, |limit| narrow(ends, limit)));
        }
    }

    /// The levels before this one must have been placed.
    pub fn place<T: Operand>(&mut self, level: usize, t: &Row, raw: &[T]) {
        let (before, [own, ..]) = self.levels.split_at_mut(level) else { unreachable!("it is a level") };
        let number = &mut self.numbers[own.number];
        open(own, before.last().map_or(&Row::ZERO, |last| &last.stretch), t, number);
        self.find_ends(level + 1, raw);
    }

    /// The logarithm of the map's Jacobian. It is −∞ where the numbers are not allowed.
    pub fn stretch<T: Operand>(&mut self, raw: &[T]) -> Row {
        let mut stretch = self.levels[self.levels.len() - 1].stretch;
        self.checks
            .iter_mut()
            .for_each(|check| check.each(&self.numbers, raw, |gap| exclude(&mut stretch, gap.output(0))));
        stretch
    }

    /// Moves to these positions, one in each lane, and returns the logarithm of the map's Jacobian.
    pub fn go_to<T: Operand>(&mut self, positions: &[Position], raw: &[T]) -> Row {
        let row = |level: usize| Row::from_fn(|lane| positions[lane.min(positions.len() - 1)][level]);
        (0..self.depth()).for_each(|level| self.place(level, &row(level), raw));
        self.stretch(raw)
    }

    /// Builds a position level by level, from the numbers that `wanted` gives by their index.
    /// One that is not allowed gives way to the position that comes with it.
    pub fn position<T: Operand>(&mut self, raw: &[T], mut wanted: impl FnMut(usize) -> (f64, f64)) -> Position {
        Position::from_fn(self.depth(), |level, _| {
            let (number, otherwise) = wanted(self.levels[level].number);
            let t = Some(self.span(level).place(number)).filter(|t| t.is_finite()).unwrap_or(otherwise);
            self.place(level, &Row::splat(t), raw);
            t
        })
    }

    pub fn position_of<T: Operand>(&mut self, point: &[f64], raw: &[T]) -> Position {
        let numbers = self.coordinates.numbers(point);
        self.position(raw, |index| (numbers[index], 0.0))
    }

    pub fn point_at<T: Operand>(&mut self, position: &Position, raw: &[T]) -> Point {
        position.iter().enumerate().for_each(|(level, t)| self.place(level, &Row::splat(*t), raw));
        self.coordinates.point(&self.numbers.iter().map(|row| row[0]).collect_vec())
    }

    /// The interest at a position of the first level, and its derivative there.
    pub fn interest(&self, t: f64) -> (f64, f64) {
        let (number, inner) = self.span(0).number(t);
        let (value, outer) = self.coordinates.openings[self.coordinates.own].value(number);
        let (value, last) = self.probit.map_or((value, 1.0), |probit| probit.value(value));
        (value, inner * outer * last)
    }

    pub fn interest_at(&self, point: &[f64]) -> f64 {
        let value = self.coordinates.interest_at(point);
        self.probit.map_or(value, |probit| probit.value(value).0)
    }

    pub fn position_of_interest(&self, value: f64) -> f64 {
        let value = self.probit.map_or(value, |probit| probit.argument(value));
        let (span, number) = (self.span(0), self.coordinates.openings[self.coordinates.own].number(value));
        span.place(number.clamp(span.range.low, span.range.high))
    }

    /// In these widths of the levels, how far a search may step. On a logarithmic scale a long step would overflow.
    pub fn strides(&self, widths: &Position) -> Vec<f64> {
        let is_plain = |level: &Level| level.limits.is_empty() && !level.is_logarithm;
        self.levels
            .iter()
            .zip(widths)
            .map(|(level, width)| if is_plain(level) { f64::INFINITY } else { 1.5 / width })
            .collect()
    }

    /// The spacing of floating-point values around the anchor, in these widths of the levels.
    pub fn rounding(&self, widths: &Position) -> f64 {
        let spacing = |(level, width): (&Level, &f64)| {
            let (value, slope) = self.coordinates.openings[level.number].value(0.0);
            f64::EPSILON * value.abs() / (slope * width * level.span(0).number(0.0).1.max(1.0))
        };
        self.levels.iter().zip(widths).map(spacing).fold(0.0, f64::max)
    }
}

/// Takes the line onto the numbers that a level's limits leave.
#[derive(Clone, Copy)]
struct Span {
    range: Interval,
    /// Whether the number is a logarithm. An end many units away then leaves it nearly as it is, so that nothing jumps
    /// when that end goes off to infinity. Other numbers have no unit of their own.
    is_soft: bool,
}

/// How far from its end a soft map has become straight.
const SOFTNESS: f64 = 3.0;

impl Span {
    /// The nearer end, and the way inward from it.
    #[inline(always)]
    fn end(self) -> (f64, f64) {
        if self.range.low.abs() < self.range.high.abs() { (self.range.low, 1.0) } else { (self.range.high, -1.0) }
    }

    /// The number, and its derivative.
    #[inline(always)]
    fn number(self, t: f64) -> (f64, f64) {
        let ((end, inward), is_open) = (self.end(), self.range.high - self.range.low == f64::INFINITY);
        let depth = inward * (t - if self.is_soft { end / SOFTNESS } else { 0.0 });
        let small = exp(if self.is_soft { -depth.abs() } else { depth });
        let rounded = if small < 1e-4 { small * (1.0 - small / 2.0 + small * small / 3.0) } else { log(1.0 + small) };
        let (gap, slope) = match (self.is_soft, depth > 0.0) {
            (true, true) => (SOFTNESS * (depth + rounded), SOFTNESS / (1.0 + small)),
            (true, false) => (SOFTNESS * rounded, SOFTNESS * small / (1.0 + small)),
            (false, _) => ((1.0 + end.abs()) * small, (1.0 + end.abs()) * small),
        };
        let whole = if self.is_soft { SOFTNESS } else { 1.0 };
        if !is_open {
            self.range.point(t)
        } else if end.abs() < f64::INFINITY {
            (end + inward * gap, slope)
        } else {
            (whole * t, whole)
        }
    }

    fn place(self, number: f64) -> f64 {
        let (end, inward) = self.end();
        let gap = inward * (number - end);
        match (self.range.width().is_infinite(), end.is_finite(), self.is_soft) {
            (false, ..) => self.range.to_line(number),
            (true, false, is_soft) => number / if is_soft { SOFTNESS } else { 1.0 },
            (true, true, true) => number / SOFTNESS + inward * (-(-gap / SOFTNESS).exp_m1()).ln(),
            (true, true, false) => inward * (gap / (1.0 + end.abs())).ln(),
        }
    }
}

const WHOLE: [Row; 2] = [Row::splat(f64::NEG_INFINITY), Row::splat(f64::INFINITY)];

vectorized! {
    fn narrow(ends: &mut [Row; 2], limit: &Machine) {
        let (end, side) = (limit.output(0), limit.output(1));
        ends[0].update(|lane, low| if (side[lane] > 0.0) & (end[lane] > low) { end[lane] } else { low });
        ends[1].update(|lane, high| if (side[lane] < 0.0) & (end[lane] < high) { end[lane] } else { high });
    }
}

vectorized! {
    fn exclude(stretch: &mut Row, gap: &Row) {
        stretch.update(|lane, own| if gap[lane] < 0.0 { f64::NEG_INFINITY } else { own });
    }
}

vectorized! {
    fn open(level: &mut Level, before: &Row, t: &Row, numbers: &mut Row) {
        if level.limits.is_empty() {
            return (*numbers, level.stretch) = (*t, *before);
        }
        for lane in 0..LANES {
            let span = level.span(lane);
            let (number, slope) = span.number(t[lane]);
            (numbers[lane], level.stretch[lane]) = (number, before[lane] + log(if span.range.low < span.range.high { slope } else { 0.0 }));
        }
    }
}
