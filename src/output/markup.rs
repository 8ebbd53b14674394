//! A report's blocks as HTML, for the page and for notebooks.

use maud::{Html, html};
use pulldown_latex::{Parser, RenderConfig, Storage, push_mathml};

use super::blocks::Block;
use super::latex::{Equation, Typesetter};
use crate::expr::{Latex, as_greek};
use crate::report::{Formula, Report};

/// A notebook shows this many rows of a table.
const MAX_ROWS: usize = 60;
/// A formula of more lines, with those that explain it, is folded away, and one of twenty times as many is left to `export`.
const FOLDED: usize = 12;
/// Of a line of a formula, in points of 10-point type.
pub const WIDTH: f64 = 480.0;

pub fn mathml(latex: &str) -> Html {
    let (storage, mut rendered) = (Storage::new(), String::new());
    push_mathml(&mut rendered, Parser::new(latex, &storage), RenderConfig::default())
        .expect("writing to memory cannot fail");
    html! { div.wide { (Html::from_already_escaped(rendered)) } }
}

/// A formula, and the statements that explain its names.
fn explained(equations: &[Equation]) -> Html {
    html! {
        @for (number, equation) in equations.iter().enumerate() {
            @if number == 1 { p { "where" } }
            @for (index, line) in equation.lines.iter().enumerate() {
                (mathml(&format!("{} {line}", if index == 0 { &equation.head } else { "\\qquad" })))
            }
        }
    }
}

fn formula(formula: &Formula, typesetter: &mut Typesetter) -> Html {
    let mut trial = typesetter.clone();
    let equations = trial.formula(formula);
    let lines: usize = equations.iter().map(|equation| equation.lines.len()).sum();
    if lines > 20 * FOLDED {
        return html! { p { (formula.label()) " is too long to show; " code { "export" } " gives it." } };
    }
    *typesetter = trial;
    html! {
        @if lines <= FOLDED { (explained(&equations)) }
        @else { details { summary { (formula.label()) " is long" } (explained(&equations)) } }
    }
}

pub fn render(blocks: Vec<Block>, report: &Report, typesetter: &mut Typesetter) -> Html {
    let typeset = |cell: &String| {
        if report.inputs.at.contains_key(cell) {
            as_greek(cell)
        } else if cell.contains(|letter: char| letter.is_ascii_digit()) {
            cell.replace(" -", " −").replacen('-', "−", usize::from(cell.starts_with('-')))
        } else {
            cell.clone()
        }
    };
    html! {
        @for block in blocks {
            @match block {
                Block::Heading(text) => h3 { (text) },
                Block::Text(text) => p { (text) },
                Block::Formulas(formulas) => @for own in formulas { (formula(own, typesetter)) },
                Block::Definition(name, value) => (explained(&typesetter.interest(name, value))),
                Block::Equation { key, latex, .. } => (explained(&[typesetter.vanishing(key, &latex)])),
                Block::Table(table) => @if !table.rows.is_empty() {
                    @if table.is_headed { h3 { (table.caption) } }
                    div.wide { table {
                        tr { @for (index, cell) in table.header.iter().enumerate() { th.label[index < table.labels] { (typeset(cell)) } } }
                        @for row in &table.sparse_rows() { tr { @for (index, cell) in row.iter().enumerate() { td.label[index < table.labels] { (typeset(cell)) } } } }
                    } }
                },
            }
        }
    }
}

impl Report {
    /// The tables and formulas as a fragment of HTML, for a notebook. A long table is cut short.
    pub fn to_html(&self) -> String {
        let shortened = |block| match block {
            Block::Table(mut table) if table.rows.len() > MAX_ROWS => {
                let rest = table.rows.split_off(MAX_ROWS).len();
                vec![Block::Table(table), Block::Text(format!("… and {rest} more rows, which are in the results."))]
            }
            block => vec![block],
        };
        let blocks = self.blocks().into_iter().flat_map(shortened).collect();
        let fragment = html! {
            // The last two keep a notebook from reading a user's dollar signs as mathematics.
            div.fidcheck.mathjax_ignore.tex2jax_ignore {
                style { (Html::from_already_escaped(include_str!("notebook.css").into())) }
                p { strong { (self.title) } @if let Some(line) = self.subtitle() { br; (line) } }
                (render(blocks, self, &mut Typesetter::new(self, Latex::UNICODE, WIDTH)))
            }
        };
        fragment.into_string()
    }
}
