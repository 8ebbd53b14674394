//! A report as plain text.

use std::cmp::Reverse;
use std::fmt;

use comfy_table::{CellAlignment, presets};
use itertools::Itertools;

use super::blocks::{Block, Table};
use super::one_line;
use super::shorthand::{Over, Shorthand, Statement};
use crate::expr::Expr;
use crate::report::{Comparison, Formula, Quantity, Report};
use crate::verdict::Verdict;

/// A longer closed form is put in short notation.
const MAX_FORMULA: usize = 400;
/// A formula is left to `--json` and `export` if it is longer than this in short, or than that with its statements.
const MAX_SHORT: usize = 800;
const MAX_EXPLAINED: usize = 3200;
/// Short notation is wrapped after so many characters.
const WIDTH: usize = 100;

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", one_line(&self.title))?;
        self.subtitle().iter().try_for_each(|line| writeln!(out, "{}", one_line(line)))?;
        let (mut follows_text, mut follows_title, mut shorthand) = (false, true, Shorthand::new(self));
        for block in self.blocks() {
            follows_title &= matches!(block, Block::Definition(..));
            let joins = follows_title
                || (follows_text && matches!(block, Block::Text(_) | Block::Formulas(_) | Block::Equation { .. }));
            follows_text = matches!(block, Block::Heading(_) | Block::Text(_) | Block::Equation { .. });
            let text = match block {
                Block::Heading(text) | Block::Text(text) => one_line(&text),
                Block::Formulas(formulas) => formula_lines(&formulas, &mut shorthand),
                Block::Definition(name, value) => format!("{name} = {value}"),
                Block::Equation { text, .. } => format!("  {}", one_line(&text)),
                Block::Table(table) if table.is_headed => format!("{}\n\n{}", table.caption, table_lines(&table)),
                Block::Table(table) => table_lines(&table),
            };
            if !text.is_empty() {
                writeln!(out, "{}{text}", if joins { "" } else { "\n" })?;
            }
        }
        Ok(())
    }
}

impl Report {
    /// The notes, and the comparisons that failed: what must be said even when the results go to a program.
    pub fn remarks(&self) -> Vec<String> {
        let failed =
            self.comparisons.iter().filter(|comparison| comparison.verdict != Verdict::Agree).map(Comparison::sentence);
        self.notes.iter().map(|note| format!("Note: {note}.")).chain(failed).map(|line| one_line(&line)).collect()
    }
}

fn formula_lines(formulas: &[&Formula], shorthand: &mut Shorthand) -> String {
    let width = formulas.iter().map(|formula| formula.label().chars().count()).max().unwrap_or(0);
    let lines = |formula: &&Formula| {
        let relation = if formula.quantity == Quantity::Jacobian { '∝' } else { '=' };
        let kind = if formula.closed_form { "a closed form" } else { "a formula with integrals" };
        let fits = formula.expr.len() <= MAX_FORMULA;
        let (shown, statements) = match &formula.tree {
            Some(tree)
                if !(fits && formula.closed_form)
                    && let Some(short) = in_short(tree, shorthand) =>
            {
                short
            }
            _ if fits => (formula.expr.clone(), Vec::new()),
            _ => (format!("({kind} of {} characters; see the JSON or `export`)", formula.expr.len()), Vec::new()),
        };
        let ratio = formula.ratio_of().map(|[above, below]| format!(", which is weight({above})/weight({below})"));
        let first = format!("  {:width$} {relation} {shown}{}", formula.label(), ratio.unwrap_or_default());
        let statement = |(index, text)| format!("      {:5} {text}", if index == 0 { "where" } else { "" });
        [first].into_iter().chain(statements.into_iter().enumerate().map(statement)).join("\n")
    };
    formulas.iter().map(lines).join("\n")
}

/// The formula and the statements that it needs. If they are too long, the shorthand stays as it was.
fn in_short(full: &Expr, shorthand: &mut Shorthand) -> Option<(String, Vec<String>)> {
    let mut trial = shorthand.clone();
    let short = Some(trial.formula(full).to_string()).filter(|short| short.len() <= MAX_SHORT)?;
    let mut length = short.len();
    let statements = std::iter::from_fn(|| trial.next_statement()).map(|statement| {
        let line = statement_line(&statement);
        length += line.len();
        (length <= MAX_EXPLAINED).then(|| wrapped(&line))
    });
    let statements = statements.collect::<Option<_>>()?;
    *shorthand = trial;
    Some((wrapped(&short), statements))
}

/// Each further line starts with the sign of a term: in the later half of a line, the last one within the fewest brackets.
fn wrapped(mut text: &str) -> String {
    let mut lines = Vec::new();
    while text.len() > WIDTH {
        let signs = text.match_indices(" + ").chain(text.match_indices(" - ")).map(|(at, _)| at);
        let depth = |at: usize| text[..at].matches('(').count() as i64 - text[..at].matches(')').count() as i64;
        let cost = |at: &usize| (at.saturating_sub(WIDTH), depth(*at), Reverse(*at));
        let Some(at) = signs.filter(|at| *at > WIDTH / 2).min_by_key(cost) else { break };
        lines.push(&text[..at]);
        text = &text[at..];
    }
    lines.into_iter().chain([text]).join(&format!("\n{:16}", ""))
}

fn statement_line(statement: &Statement) -> String {
    match statement {
        Statement::Law(variable) => {
            let (draw, [low, high]) = (&variable.draw, variable.draw.ends());
            let law = match variable.law() {
                Some((law, arguments)) => format!("~ {law}({})", arguments.iter().join(", ")),
                None => format!("has {} {} from {low} to {high}", variable.measure(), draw.density()),
            };
            let makes = variable.makes.iter().map(|(column, value)| format!(", for {column} = {value}")).join("");
            format!("{} {law}{makes}", draw.name)
        }
        Statement::Definition(own) => match own.over {
            Over::Laws(_) if own.arguments.is_empty() => format!("{} = E[{}]", own.symbol(), own.value()),
            Over::Laws(_) => format!("{} = E[{} | {}]", own.symbol(), own.value(), own.arguments.iter().join(", ")),
            _ => format!("{} = {}", own.symbol(), own.value()),
        },
    }
}

fn table_lines(table: &Table) -> String {
    let mut drawn = comfy_table::Table::new();
    let clean = |cells: &Vec<String>| cells.iter().map(|cell| one_line(cell)).collect_vec();
    drawn.load_style(presets::NOTHING).set_header(clean(&table.header)).add_rows(table.sparse_rows().iter().map(clean));
    for (index, column) in drawn.column_iter_mut().enumerate() {
        column.set_padding((0, 2)).set_cell_alignment(if index < table.labels {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    let mut lines = drawn.lines().map(|line| line.trim_end().to_string()).collect_vec();
    lines.insert(1, "─".repeat(lines.iter().map(|line| line.chars().count()).max().unwrap_or(0)));
    lines.join("\n")
}
