//! An expression over boxes: intervals that hold all its values there, and its zeros along one name.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::average::{Group, sums};
use super::enclose::enclose;
use crate::expr::{Distinct, Expr, Name, Node, Values};
use crate::numeric::{Interval, roots};

/// The boxes that one search for zeros may look at.
const ZERO_BOXES: usize = 2000;

/// A box has an interval for each of the names. It is closed, and may be infinite.
pub struct Bounds {
    expr: Expr,
    names: Vec<Name>,
    known: Values,
    tape: Tape,
    /// The derivatives, and then the arguments at whose zeros the expression jumps.
    slopes: OnceLock<Tape>,
}

/// Every distinct part, after its children.
struct Tape {
    steps: Vec<Step>,
    outputs: Vec<usize>,
}

enum Step {
    Input(usize),
    Fixed(Interval),
    Node(Expr, Vec<usize>),
    Average(EachRow),
}

/// Some averages over a design.
pub struct EachRow {
    rows: Arc<Distinct>,
    /// From the covariates, and then the names.
    bodies: Tape,
}

impl EachRow {
    pub fn new(group: &Group, names: &[Name], known: &Values) -> Self {
        let ((covariates, rows), bodies) = (group.rows(), group.bodies().into_iter().map(Expr::overflow_free));
        Self { rows, bodies: Tape::new(&bodies.collect_vec(), &[&covariates, names].concat(), known) }
    }

    pub fn over(&self, sides: &[Interval]) -> Vec<Interval> {
        let terms = |index: usize| {
            let inputs = self.rows.row(index).map(Interval::at).chain(sides.iter().copied()).collect_vec();
            self.bodies.over(&inputs).map(|term| term * Interval::at(self.rows.counts[index])).collect()
        };
        let share = Interval::at(self.rows.total).recip();
        sums(self.rows.counts.len(), terms).into_iter().map(|sum| sum * share).collect()
    }
}

impl Tape {
    fn new(outputs: &[Expr], names: &[Name], known: &Values) -> Self {
        let (mut tape, mut places) = (Self { steps: Vec::new(), outputs: Vec::new() }, FxHashMap::default());
        let mut fixed = Evaluator::new(known.clone());
        tape.outputs = outputs.iter().map(|output| tape.add(output, names, &mut fixed, &mut places)).collect();
        tape
    }

    fn add(
        &mut self,
        expr: &Expr,
        names: &[Name],
        fixed: &mut Evaluator,
        places: &mut FxHashMap<Expr, usize>,
    ) -> usize {
        if let Some(place) = places.get(expr) {
            return *place;
        }
        let step = match names.iter().position(|name| expr.as_name() == Some(*name)) {
            Some(input) => Step::Input(input),
            None if !expr.has_any(names) => Step::Fixed(fixed.enclosure(expr)),
            None if let Node::Average(..) = expr.node() => match expr.is_closed_form() {
                true => Step::Average(EachRow::new(&Group::of(expr), names, fixed.values())),
                false => Step::Fixed(Interval::LINE),
            },
            None => {
                // The body of a binder holds its variable, and has no enclosure of its own.
                let children = expr.node().children();
                let child = |index: usize| if matches!(expr.node(), Node::Bind(..)) { index.max(1) } else { index };
                let children = (0..children.len()).map(|index| self.add(&children[child(index)], names, fixed, places));
                Step::Node(expr.clone(), children.collect())
            }
        };
        self.steps.push(step);
        places.insert(expr.clone(), self.steps.len() - 1);
        self.steps.len() - 1
    }

    fn over(&self, sides: &[Interval]) -> impl Iterator<Item = Interval> {
        let mut values: Vec<Interval> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            values.push(match step {
                Step::Input(input) => sides[*input],
                Step::Fixed(value) => *value,
                Step::Node(expr, children) => enclose(expr, |child| values[children[child]]),
                Step::Average(average) => average.over(sides)[0],
            });
        }
        self.outputs.iter().map(move |output| values[*output])
    }
}

impl Bounds {
    /// Names in `known` are constants, unless they are among the `names`.
    pub fn new(expr: &Expr, names: &[Name], known: &Values) -> Self {
        let tape = Tape::new(std::slice::from_ref(expr), names, known);
        Self { expr: expr.clone(), names: names.to_vec(), known: known.clone(), tape, slopes: OnceLock::new() }
    }

    pub fn over(&self, sides: &[Interval]) -> Interval {
        crate::workers::stop_if_interrupted();
        self.tape.over(sides).next().expect("there is an output")
    }

    /// The derivatives' enclosures, unless the expression may jump in the box.
    fn slopes(&self, sides: &[Interval]) -> Option<Vec<Interval>> {
        let tape = self.slopes.get_or_init(|| {
            let slopes = self.names.iter().map(|name| self.expr.diff(*name));
            let breaks = self.expr.breaks(&self.names);
            Tape::new(&slopes.chain(breaks).collect::<Vec<_>>(), &self.names, &self.known)
        });
        let mut slopes: Vec<Interval> = tape.over(sides).collect();
        slopes.split_off(self.names.len()).iter().all(|argument| argument.sign().is_some()).then_some(slopes)
    }

    /// Tighter than `over` on a small box, and exact along each name in which the expression is monotone.
    pub fn sharp(&self, sides: &[Interval]) -> Interval {
        let plain = self.over(sides);
        let Some(slopes) = self.slopes(sides) else { return plain };
        let extreme = |direction: i64| {
            let narrowed = |(side, slope): (&Interval, &Interval)| {
                let end = slope.sign().map(|sign| if sign == direction { side.high } else { side.low });
                end.filter(|end| end.is_finite()).map_or(*side, Interval::at)
            };
            let face: Vec<Interval> = sides.iter().zip(&slopes).map(narrowed).collect();
            let centre: Vec<Interval> = face.iter().map(|side| Interval::at(side.middle())).collect();
            let rises =
                itertools::izip!(&face, &centre, &slopes).map(|(side, centre, slope)| (*side - *centre) * *slope);
            rises.fold(self.over(&centre), |sum, rise| sum + rise).within(self.over(&face))
        };
        extreme(-1).hull(extreme(1)).within(plain)
    }

    /// Where the expression changes sign as the last name crosses `range`, with the others at `fixed`.
    /// Where bounds do not settle it, as for a wave on the whole line, those found so far.
    pub fn zeros(&self, fixed: &[f64], range: Interval) -> Vec<f64> {
        self.zeros_within(fixed, range, ZERO_BOXES)
    }

    /// The same, splitting no box once this many have been seen.
    pub fn zeros_within(&self, fixed: &[f64], range: Interval, boxes: usize) -> Vec<f64> {
        let sides = |side: Interval| fixed.iter().map(|x| Interval::at(*x)).chain([side]).collect::<Vec<_>>();
        let value = |x: f64| {
            let value = self.over(&sides(Interval::at(x)));
            value.low.midpoint(value.high).clamp(-f64::MAX.sqrt(), f64::MAX.sqrt())
        };
        let (mut zeros, mut seen) = (Vec::new(), 0);
        let mut open = VecDeque::from([(range, value(range.low), value(range.high))]);
        while let Some((side, low, high)) = open.pop_front() {
            let (crosses, is_short) = (low * high < 0.0, side.width() <= 3.0 * side.abs().low);
            // Past the budget, a crossing is still followed.
            let is_spent = seen >= boxes;
            seen += 1;
            if !crosses && (is_spent || !self.over(&sides(side)).contains(0.0)) {
                continue;
            }
            let is_last =
                is_spent || self.slopes(&sides(side)).is_some_and(|slopes| slopes[fixed.len()].sign().is_some());
            match side.split().filter(|_| side.abs().high > 1e-100 && side.middle().abs() < 1e100) {
                _ if is_last && low * high >= 0.0 => {}
                Some([below, above]) if !(is_last && is_short) => {
                    let middle = value(below.high);
                    zeros.extend((middle == 0.0).then_some(below.high));
                    open.extend([(below, low, middle), (above, middle, high)]);
                }
                _ if crosses && side.width().is_finite() => {
                    zeros.extend(roots::between(side.low, side.high, 0.0, value))
                }
                _ => {}
            }
        }
        zeros
    }
}
