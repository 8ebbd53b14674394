//! Bounds on a function of one data set, over an interval of θ.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::data::Data;
use crate::expr::{Expr, Func, Name, Slots, Values, hoist};
use crate::kernel::{Bounds, Program};
use crate::numeric::Interval;

/// What a function was compiled from. Whatever is built on it is built when first needed.
pub struct Formulas {
    /// In the constants, the means and θ.
    outputs: Vec<Expr>,
    /// The parts that one data set fixes, in its features.
    constants: Slots,
    program: OnceLock<Program>,
    /// Each mean that is taken anew at each θ, with its term.
    means: Vec<(Name, Expr)>,
    features: Vec<Name>,
    columns: Vec<Name>,
    theta: Name,
    range: Interval,
    known: Values,
    enclosures: [OnceLock<Enclosures>; 3],
    log_factors: OnceLock<Program>,
    marks: OnceLock<Vec<f64>>,
}

/// What is bounded of each output.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Value,
    /// Without the factors that hold integrals or roots.
    Logarithm,
    /// The same, of the factor in θ alone.
    Factor,
}

/// Each is for a value, and for its derivative in θ.
struct Enclosures {
    outputs: Vec<[Forms; 2]>,
    /// None where the term holds an integral or a root.
    terms: Vec<Option<[Forms; 2]>>,
}

/// An expression as it stands, which is tight on a wide box, and without overflow, if that differs.
struct Forms(Vec<Bounds>);

impl Forms {
    fn new(expr: &Expr, names: &[Name], known: &Values) -> Self {
        Self([expr.clone(), expr.overflow_free()].iter().dedup().map(|form| Bounds::new(form, names, known)).collect())
    }

    fn over(&self, sides: &[Interval]) -> Interval {
        self.0.iter().map(|bounds| bounds.over(sides)).reduce(Interval::within).expect("there is a form")
    }
}

impl Formulas {
    pub fn new(plan: &super::Plan, outputs: &[Expr], means: Vec<(Name, Expr)>, features: &[Name]) -> Self {
        let mut constants = Slots::new("constant");
        let is_fixed = |part: &Expr| !part.has_any(&plan.parameters) && means.iter().all(|mean| !part.has(mean.0));
        let mut stand_in = |part: &Expr| if part.has_any(features) { constants.stand_in(part) } else { part.clone() };
        Self {
            outputs: outputs.iter().map(|output| hoist(output, &is_fixed, &mut stand_in)).collect(),
            constants,
            program: OnceLock::new(),
            means,
            features: features.to_vec(),
            columns: plan.columns.clone(),
            theta: plan.theta(),
            range: plan.range,
            known: plan.known.clone(),
            enclosures: Default::default(),
            log_factors: OnceLock::new(),
            marks: OnceLock::new(),
        }
    }

    fn has_bounds(&self, part: &Expr) -> bool {
        part.is_closed_form() && self.means.iter().all(|(name, term)| term.is_closed_form() || !part.has(*name))
    }

    /// Whether the output is free of integrals and roots.
    pub fn is_closed_form(&self, output: usize) -> bool {
        self.has_bounds(&self.outputs[output])
    }

    /// Whether a `sign` of θ may make it jump.
    pub fn may_jump(&self) -> bool {
        let parts = self.outputs.iter().chain(self.means.iter().map(|(_, term)| term));
        parts.flat_map(|part| part.arguments_of(&[Func::Sign])).any(|argument| argument.has(self.theta))
    }

    /// Each output's factor in θ alone.
    fn factors(&self) -> impl Iterator<Item = Expr> {
        let names = self.constants.names().into_iter().chain(self.means.iter().map(|mean| mean.0)).collect_vec();
        self.outputs.iter().map(move |output| output.split_factors(|part| part.has_any(&names)).1)
    }

    /// From θ to the logarithms of those factors, which are finite where the factors overflow.
    pub fn log_factors(&self) -> &Program {
        self.log_factors.get_or_init(|| {
            let logs = self.factors().map(|factor| logarithm(&factor).overflow_free()).collect_vec();
            Program::of_names(&[self.theta], &logs, &self.known)
        })
    }

    /// Where those factors may have a bump, a step or a kink, however slight.
    pub fn marks(&self) -> &[f64] {
        self.marks.get_or_init(|| {
            let sums = self.factors().flat_map(|factor| factor.factors().to_vec()).filter(Expr::is_closed_form);
            let zeros = sums.unique().flat_map(|factor| {
                let bumps = factor.bumps(self.theta);
                let turns = bumps.iter().filter(|_| bumps.len() > 1).map(|bump| bump.diff(self.theta));
                turns.chain(factor.kinks(self.theta)).collect_vec()
            });
            zeros
                .unique()
                .flat_map(|zero| Bounds::new(&zero, &[self.theta], &self.known).zeros(&[], self.range))
                .collect()
        })
    }

    fn enclosures(&self, scope: Scope) -> &Enclosures {
        self.enclosures[scope as usize].get_or_init(|| {
            let (theta, known) = (self.theta, &self.known);
            let with_slope = |name: Name| [name, Name::from(&format!("{name} slope"))];
            let means = self.means.iter().map(|mean| with_slope(mean.0)).collect_vec();
            let names = [&self.constants.names()[..], &means.concat(), &[theta]].concat();
            let outputs = if scope == Scope::Factor { self.factors().collect() } else { self.outputs.clone() };
            let output = |output: &Expr| {
                let bounded = || logarithm(&output.split_factors(|part| self.has_bounds(part)).0);
                let value = if scope == Scope::Value { output.clone() } else { bounded() };
                let slope = means.iter().map(|[mean, slope]| value.diff(*mean) * Expr::sym(*slope)).sum::<Expr>()
                    + value.diff(theta);
                [value, slope].map(|expr| Forms::new(&expr, &names, known))
            };
            let inputs = [&self.columns[..], &[theta]].concat();
            let term = |(_, term): &(Name, Expr)| {
                (scope != Scope::Factor && term.is_closed_form())
                    .then(|| [term.clone(), term.diff(theta)].map(|expr| Forms::new(&expr, &inputs, known)))
            };
            Enclosures { outputs: outputs.iter().map(output).collect(), terms: self.means.iter().map(term).collect() }
        })
    }
}

fn logarithm(product: &Expr) -> Expr {
    let logarithm = |factor: &Expr| factor.argument_of(Func::Exp).cloned().unwrap_or_else(|| factor.log_abs());
    product.factors().iter().map(logarithm).sum()
}

/// Boxes that hold the observations, each with its share of them.
pub struct Blocks(Vec<(Vec<Interval>, f64)>);

impl Blocks {
    /// At most `count` boxes, by halving the observations along each column in turn.
    pub fn new(raw: &[f64], width: usize, count: usize) -> Self {
        fn halve(rows: &mut [&[f64]], count: usize, turn: usize, each: f64, blocks: &mut Blocks) {
            let (width, half) = (rows[0].len(), rows.len() / 2);
            if count > 1 && half > 0 {
                rows.select_nth_unstable_by(half, |a, b| a[turn % width].total_cmp(&b[turn % width]));
                let (low, high) = rows.split_at_mut(half);
                return [low, high].into_iter().for_each(|rows| halve(rows, count / 2, turn + 1, each, blocks));
            }
            let hull =
                |column| rows.iter().map(|row: &&[f64]| Interval::at(row[column])).fold(Interval::NONE, Interval::hull);
            blocks.0.push(((0..width).map(hull).collect(), each * rows.len() as f64));
        }
        let (mut rows, mut blocks) = (raw.chunks(width).collect_vec(), Self(Vec::new()));
        if !rows.is_empty() {
            halve(&mut rows, count, 0, width as f64 / raw.len() as f64, &mut blocks);
        }
        blocks
    }

    /// A few observations that stand for all.
    pub fn sample(raw: &[f64], width: usize) -> Self {
        let few = raw.chunks(width).step_by((raw.len() / width).div_ceil(4).max(1)).flatten().copied().collect_vec();
        Self::new(&few, width, 4)
    }
}

/// A function's outputs for one data set.
pub struct Enclosure {
    formulas: Arc<Formulas>,
    pub scope: Scope,
    constants: Vec<Interval>,
    blocks: Blocks,
    sample: Blocks,
}

impl Enclosure {
    pub fn new(formulas: &Arc<Formulas>, scope: Scope, data: &Data<f64>, blocks: usize) -> Self {
        let (raw, width) = (
            if formulas.means.is_empty() || scope == Scope::Factor { &[][..] } else { &data.raw },
            formulas.columns.len(),
        );
        let mut constants = vec![Interval::LINE; formulas.constants.exprs.len()];
        if scope != Scope::Factor {
            let compile = || Program::of_names(&formulas.features, &formulas.constants.exprs, &formulas.known);
            let mut machine = formulas.program.get_or_init(compile).machine();
            let values = machine.call(&data.features[..formulas.features.len()]).outputs();
            constants.iter_mut().zip(values).for_each(|(own, row)| *own = Interval::around(row[0], 0.0));
        }
        Self {
            constants,
            blocks: Blocks::new(raw, width, blocks),
            sample: Blocks::sample(raw, width),
            formulas: formulas.clone(),
            scope,
        }
    }

    /// Each output's values.
    pub fn over(&self, side: Interval) -> Vec<Interval> {
        let [values] = self.with(&self.blocks, side);
        values
    }

    /// Their values and their slopes.
    pub fn with_slopes(&self, side: Interval) -> [Vec<Interval>; 2] {
        self.with(&self.blocks, side)
    }

    /// Each at a point, from a few of the observations.
    pub fn roughly(&self, theta: f64) -> Vec<Interval> {
        let [values] = self.with(&self.sample, Interval::at(theta));
        values
    }

    /// How far rounding can move each.
    pub fn noise(&self, theta: f64) -> impl Iterator<Item = f64> {
        // The few observations may all have a term of 0 where the sample has not.
        let vanishes = |log: Interval| self.scope != Scope::Value && log.low == f64::NEG_INFINITY && log.high < -600.0;
        self.roughly(theta).into_iter().map(move |value| if vanishes(value) { 0.0 } else { value.width() })
    }

    fn with<const ORDERS: usize>(&self, blocks: &Blocks, side: Interval) -> [Vec<Interval>; ORDERS] {
        let (enclosures, mut sides, mut row) =
            (self.formulas.enclosures(self.scope), self.constants.clone(), Vec::new());
        for (term, order) in itertools::iproduct!(&enclosures.terms, 0..2) {
            let mean = term.as_ref().filter(|_| order < ORDERS).map(|term| {
                blocks.0.iter().fold(Interval::at(0.0), |sum, (columns, share)| {
                    row.clear();
                    row.extend(columns.iter().chain([&side]));
                    sum + term[order].over(&row) * Interval::at(*share)
                })
            });
            sides.push(mean.unwrap_or(Interval::LINE));
        }
        sides.push(side);
        std::array::from_fn(|order| enclosures.outputs.iter().map(|output| output[order].over(&sides)).collect())
    }
}
