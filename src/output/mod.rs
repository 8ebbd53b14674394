//! Reports as tables, JSON, CSV, LaTeX, code and pages.

mod blocks;
mod chart;
mod csv;
mod export;
mod figures;
mod file;
mod html;
mod latex;
mod legend;
mod markup;
mod plots;
mod r;
mod schema;
mod sections;
mod shorthand;
mod sympy;
mod terminal;

pub use figures::fit_plot;
pub use file::{Destination, write_atomically};
pub use schema::{builtins_to_json, derivation_schema, report_schema};

use itertools::Itertools;

use crate::expr::{Expr, Name};
use crate::report::{Formula, Report};

impl Report {
    /// The whole report, as `--json` writes it.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report holds only plain data") + "\n"
    }

    /// The formulas that were derived in this run, with their expressions.
    fn trees(&self) -> impl Iterator<Item = (&Formula, &Expr)> {
        self.formulas.iter().chain(&self.long_formulas).filter_map(|formula| Some((formula, formula.tree.as_ref()?)))
    }

    /// The parameters, their true values, the constants, and then the unknowns.
    fn free_names(&self) -> Vec<Name> {
        let name = |text: &String| Name::from(text);
        let own = self.inputs.at.keys().map(name).chain(self.truths.clone()).chain(self.inputs.set.keys().map(name));
        let covariates = self.exported_rows().concat().into_iter().map(|(name, _)| name);
        own.chain(self.trees().flat_map(|(_, tree)| tree.names())).chain(covariates).unique().collect()
    }

    /// What the interests that the report speaks of stand for.
    fn used_definitions(&self) -> impl Iterator<Item = &(Name, Expr)> {
        let is_used = |name: &str| {
            self.inputs.interests.contains_key(name)
                || self.results.iter().any(|row| row.parameter.as_deref() == Some(name))
        };
        self.definitions.iter().filter(move |(name, _)| is_used(name))
    }

    /// True too where the one parameter goes unnamed.
    fn is_first_interest(&self, interest: &Option<String>) -> bool {
        interest.as_ref().is_none_or(|name| self.inputs.interests.get_index_of(name).is_none_or(|index| index == 0))
    }
}

/// Users' text on one line, with nothing in it that a terminal would act on.
fn one_line(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}') { ' ' } else { letter })
        .collect()
}
