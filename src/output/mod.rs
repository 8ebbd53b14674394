//! Reports as tables, JSON, CSV, LaTeX, code and pages.

mod blocks;
mod chart;
mod csv;
mod figures;
mod file;
mod html;
mod latex;
mod r;
mod schema;
mod sections;
mod sympy;
mod terminal;

pub use figures::fit_plot;
pub use file::{Destination, write_atomically};
pub use schema::{builtins_to_json, derivation_schema, report_schema};

use crate::expr::{Expr, Name};
use crate::report::{Formula, Report};

impl Report {
    /// The whole report, as `--json` writes it.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report holds only plain data") + "\n"
    }

    /// The formulas that were derived in this run, with their expressions.
    fn trees(&self) -> impl Iterator<Item = (&Formula, &Expr)> {
        self.formulas.iter().filter_map(|formula| Some((formula, formula.tree.as_ref()?)))
    }

    /// The parameter, its true value, the constants, and then the unknowns.
    fn free_names(&self) -> Vec<Name> {
        let own = [self.parameter().to_string(), format!("{}0", self.parameter())]
            .into_iter()
            .chain(self.inputs.set.keys().cloned());
        itertools::Itertools::unique(
            own.map(|name| Name::from(&name)).chain(self.trees().flat_map(|(_, tree)| tree.names())),
        )
        .collect()
    }
}

/// Users' text on one line, with nothing in it that a terminal would act on.
fn one_line(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}') { ' ' } else { letter })
        .collect()
}
