//! Where each formula goes in an exported script.

use std::cell::Cell;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::expr::{Expr, Func, Name, Node, Slots};
use crate::report::{Formula, MAX_PRINTED, MAX_ROWS, Quantity, Report};

/// The formula itself, or in steps if it is too long to write out.
pub fn shortened(tree: &Expr, steps: &mut Slots) -> Expr {
    if tree.size() > MAX_PRINTED { tree.in_steps(steps) } else { tree.clone() }
}

/// The index of the step that a name stands for.
pub fn step_of(name: &str) -> Option<&str> {
    name.strip_prefix("@step ")
}

/// Whether a script's own quadrature must evaluate it: for a binder, or for a function that overflows in its tails.
pub fn needs_quadrature(tree: &Expr) -> bool {
    let needs =
        |part: &Expr| matches!(part.node(), Node::Bind(..) | Node::Call(Func::Erfc | Func::Gamma | Func::Bessel(_), _));
    !tree.find(needs).is_empty()
}

/// The parts that recur in long formulas, even inside integrals. A script names each, and so reads it once.
#[derive(Default)]
pub struct Recurring {
    /// Each holds only earlier ones.
    parts: Vec<Expr>,
    places: FxHashMap<Expr, usize>,
    /// How many the script has named so far.
    named: Cell<usize>,
}

impl Recurring {
    /// A formula with fewer nodes is written out.
    const LONG: usize = 300;
    /// So is a part with fewer.
    const LEAST: usize = 4;

    pub fn of<'a>(steps: &'a Slots, formulas: impl IntoIterator<Item = &'a Expr>) -> Self {
        fn visit<'a>(part: &'a Expr, counts: &mut FxHashMap<&'a Expr, usize>, order: &mut Vec<&'a Expr>) {
            if *counts.entry(part).and_modify(|count| *count += 1).or_insert(1) == 1 {
                part.node().children().iter().for_each(|child| visit(child, counts, order));
                order.push(part);
            }
        }
        let (mut counts, mut order) = Default::default();
        let long = formulas.into_iter().filter(|tree| tree.size() >= Self::LONG);
        steps.exprs.iter().chain(long).for_each(|tree| visit(tree, &mut counts, &mut order));
        let recurs = |part: &&Expr| {
            counts[part] > 1 && part.size() >= Self::LEAST && part.names().iter().all(|name| step_of(name).is_none())
        };
        let parts = order.into_iter().filter(recurs).cloned().collect_vec();
        Self { places: parts.iter().cloned().zip(0..).collect(), parts, named: Cell::new(0) }
    }

    /// A line for each part, after which it has its place.
    pub fn define(&self, line: impl Fn(usize, &Expr) -> String) -> String {
        let define = |(place, part)| {
            let text = line(place, part);
            self.named.set(place + 1);
            text
        };
        self.parts.iter().enumerate().map(define).join("")
    }

    pub fn place(&self, part: &Expr) -> Option<usize> {
        self.places.get(part).copied().filter(|place| *place < self.named.get())
    }
}

/// An entry of `interests`.
pub struct Interest<'a> {
    pub name: &'a str,
    /// In the parameters and the constants.
    pub value: Expr,
    /// Its variance and its η, each with its key.
    pub parts: Vec<(String, &'a Expr)>,
    /// None for the first interest, whose terms are in `formulas`.
    pub terms: Option<Vec<(&'a Formula, &'a Expr)>>,
}

impl Report {
    fn is_of_later_interest(&self, formula: &Formula) -> bool {
        let is_of_interest =
            formula.candidate.is_some() || matches!(formula.quantity, Quantity::InterestVariance | Quantity::Eta);
        is_of_interest && !self.is_first_interest(&formula.parameter)
    }

    /// The entries of `model` and `formulas`.
    pub(super) fn main_trees(&self) -> Vec<(&Formula, &Expr)> {
        self.trees().filter(|(formula, _)| !self.is_of_later_interest(formula)).collect()
    }

    pub(super) fn exported_trees(&self) -> impl Iterator<Item = &Expr> {
        self.trees().map(|(_, tree)| tree).chain(self.used_definitions().map(|(_, value)| value))
    }

    /// Every integral and root.
    pub(super) fn exported_binders(&self) -> Vec<Expr> {
        self.exported_trees().flat_map(|tree| tree.find(|part| matches!(part.node(), Node::Bind(..)))).collect()
    }

    pub(super) fn exports_quadrature(&self) -> bool {
        self.exported_trees().any(needs_quadrature)
    }

    /// Each covariate with its values as text, unless there are too many.
    pub(super) fn exported_design(&self) -> Vec<(Name, String)> {
        let values = |column: usize| self.design.column(column).map(|value| format!("{value:?}")).join(", ");
        let names = self.design.names.iter().filter(|_| (1..=MAX_ROWS).contains(&self.design.height()));
        names.enumerate().map(|(column, name)| (*name, values(column))).collect()
    }

    /// For the design, and then for each further independent row: the names in use, each with its covariate.
    pub(crate) fn exported_rows(&self) -> Vec<Vec<(Name, Name)>> {
        let averages = self.trees().flat_map(|(_, tree)| tree.find(|part| matches!(part.node(), Node::Average(..))));
        let names = |average: Expr| match average.node() {
            Node::Average(rows, _) => rows.names.to_vec(),
            _ => unreachable!("it is an average"),
        };
        let own = Some(self.design.names.clone()).filter(|names| !names.is_empty());
        let later = averages.map(names).unique().sorted_by_key(|names| (names[0].len(), names[0]));
        let pairs = |names: Vec<Name>| names.into_iter().zip(self.design.names.iter().copied()).collect();
        own.into_iter().chain(later).unique().map(pairs).collect()
    }

    /// The keys of `formulas`.
    pub(super) fn owners(&self) -> Vec<&String> {
        self.formulas.iter().filter_map(|formula| formula.candidate.as_ref()).unique().collect()
    }

    /// Empty where there is one parameter, and no other interest.
    pub(super) fn exported_interests<'a>(&'a self) -> Vec<Interest<'a>> {
        let part = |(formula, tree): (&Formula, &'a Expr)| match formula.quantity {
            Quantity::InterestVariance => Some(("variance".into(), tree)),
            Quantity::Eta => Some((formula.key(), tree)),
            _ => None,
        };
        let entry = |(index, name): (usize, &'a String)| {
            let own = || self.trees().filter(|(formula, _)| formula.parameter.as_ref() == Some(name));
            let definition = self.definitions.iter().find(|(own, _)| own == name);
            Interest {
                name,
                value: definition.map_or_else(|| Expr::sym(name), |(_, value)| value.clone()),
                parts: own().filter_map(part).collect(),
                terms: (index > 0).then(|| own().filter(|(formula, _)| formula.candidate.is_some()).collect()),
            }
        };
        self.inputs.interests.keys().enumerate().map(entry).collect()
    }
}
