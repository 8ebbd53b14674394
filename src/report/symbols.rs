//! What the names in formulas stand for, so that a saved report can be exported again.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::parts::{Part, Reader, Writer, renamed};
use super::{Formula, Report, owner};
use crate::expr::{self, Binder, End, Expr, Func, Name, Node, Rows, Table};

/// A longer design is written neither into the JSON nor into a script.
pub const MAX_ROWS: usize = 1000;

/// What the texts of the formulas leave unsaid.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Symbols {
    /// What formulas call each parameter's true value.
    truths: Vec<String>,
    /// The names that are known to be positive.
    positive: Vec<String>,
    /// Each interest that is not a parameter, in terms of the parameters.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    interests: IndexMap<String, String>,
    /// Each fixed covariate's values, or none if there are more than 1000.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    covariates: IndexMap<String, Vec<f64>>,
    /// The covariates' names in one row, and in each further, independent row.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rows: Vec<Vec<String>>,
    /// The integrals that would be 0 if they ran to some end, each with that end.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    tails: IndexMap<String, String>,
    /// The formulas that are too long for `formulas`. In their `expr`, `part‿7` stands for that entry of `parts`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    long_formulas: Vec<Formula>,
    /// Counted from 0.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Part>,
}

fn names(texts: &[String]) -> Vec<Name> {
    texts.iter().map(Into::into).collect()
}

fn texts<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<String> {
    names.into_iter().map(Name::to_string).collect()
}

impl Symbols {
    fn of(report: &Report) -> Self {
        let trees = report.formulas.iter().filter_map(|formula| formula.tree.as_ref()).filter(|tree| tree.binds());
        let tail = |part: Expr| match part.node() {
            Node::Bind(Binder::Tail { end }, ..) => Some((part.to_string(), end.value().to_string())),
            _ => None,
        };
        let binders = trees.flat_map(|tree| tree.find(|part| matches!(part.node(), Node::Bind(..))));
        let design = &report.design;
        let column = |(index, name): (usize, &Name)| {
            (name.to_string(), design.column(index).take_while(|_| design.height() <= MAX_ROWS).collect())
        };
        let mut writer = Writer::default();
        let in_parts = |own: &Formula| Some(Formula { expr: writer.add(own.tree.as_ref()?), ..own.clone() });
        Self {
            long_formulas: report.long_formulas.iter().filter_map(in_parts).collect(),
            parts: writer.parts,
            truths: texts(&report.truths),
            positive: texts(&report.positive),
            interests: report.definitions.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            covariates: design.names.iter().enumerate().map(column).collect(),
            rows: report.exported_rows().iter().map(|row| texts(row.iter().map(|(name, _)| name))).collect(),
            tails: binders.unique().filter_map(tail).collect(),
        }
    }

    fn design(&self) -> Table {
        let height = self.covariates.values().map(Vec::len).min().unwrap_or(0);
        let cells = (0..height).flat_map(|row| self.covariates.values().map(move |column| column[row]));
        Table { names: self.covariates.keys().map(Into::into).collect(), cells: cells.collect() }
    }

    fn with_tails(&self, formula: &Expr) -> Expr {
        let read = |(text, end): (&String, &String)| Some((expr::parse(text).ok()?.expr, End::new(end.parse().ok()?)));
        fn mark(formula: &Expr, tails: &[(Expr, End)]) -> Expr {
            formula.rewrite(&mut |part| {
                let ((_, end), Node::Bind(_, variable, parts)) =
                    (tails.iter().find(|own| own.0 == *part)?, part.node())
                else {
                    return None;
                };
                let [body, low, high] = parts.each_ref().map(|own| mark(own, tails));
                Some(body.bind(Binder::Tail { end: *end }, *variable, &low, &high))
            })
        }
        mark(formula, &self.tails.iter().filter_map(read).collect_vec())
    }
}

impl Report {
    /// As a command returns it.
    pub(crate) fn finished(mut self) -> Self {
        if !self.formulas.is_empty() || (self.command == super::Command::Fit && !self.definitions.is_empty()) {
            self.symbols = Some(Symbols::of(&self));
        }
        self.with_refusals()
    }

    /// Makes expressions of the texts that were read, with a note on any that cannot be.
    pub(crate) fn restored(mut self) -> Self {
        let truths = self.inputs.at.keys().map(|name| format!("{name}0")).collect();
        let symbols = self.symbols.clone().unwrap_or(Symbols { truths, ..Symbols::default() });
        (self.truths, self.positive) = (names(&symbols.truths), names(&symbols.positive));
        let definition = |(name, text): (&String, &String)| Some((name.into(), expr::parse(text).ok()?.expr));
        self.definitions = symbols.interests.iter().filter_map(definition).collect();
        self.design = Arc::new(symbols.design());
        let rows = Rows::new(self.design.clone());
        let copies = symbols.rows.iter().map(|names| renamed(&rows, names)).collect_vec();
        let read = |text: &str| {
            let tree = symbols.with_tails(&expr::parse(text).map_err(|error| error.message)?.expr);
            let lacks_design = copies.is_empty() && !tree.arguments_of(&[Func::Mean]).is_empty();
            if lacks_design { Err("its covariates were not saved".into()) } else { Ok(tree.over_design(&copies)) }
        };
        let (reader, mut faults) = (Reader::new(&symbols.parts, &rows), Vec::new());
        let mut restore = |formula: &mut Formula, tree: Result<Expr, String>| {
            let (what, whose) = (formula.quantity.label(), owner(formula.candidate.as_deref()));
            let fault = |cause| faults.push(format!("the saved {what} of {whose} cannot be exported: {cause}"));
            formula.tree = tree.map_err(fault).ok();
        };
        for formula in &mut self.formulas {
            restore(formula, read(&formula.expr));
        }
        self.long_formulas.clone_from(&symbols.long_formulas);
        for formula in &mut self.long_formulas {
            let tree = reader.read(&std::mem::take(&mut formula.expr));
            restore(formula, tree.ok_or("a part of it is damaged".into()));
        }
        faults.into_iter().for_each(|fault| self.note(fault));
        self
    }
}
