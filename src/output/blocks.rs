//! The pieces that a report is read in, whatever the medium.

use crate::expr::{Expr, Latex, Name, Node, Notation};
use crate::report::{Formula, Quantity};

pub enum Block<'a> {
    Heading(String),
    Text(String),
    Formulas(Vec<&'a Formula>),
    Table(Table),
}

pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many leading columns name a row. They are set left, and not repeated.
    pub labels: usize,
}

impl Table {
    /// Leaves out the columns that are empty, and the labels that repeat the row above.
    pub fn new(header: Vec<String>, mut rows: Vec<Vec<String>>, labels: usize) -> Self {
        let kept: Vec<usize> =
            (0..header.len()).filter(|column| rows.iter().any(|row| !row[*column].is_empty())).collect();
        for index in (1..rows.len()).rev() {
            let same = (0..labels.saturating_sub(1))
                .take_while(|column| rows[index][*column] == rows[index - 1][*column])
                .count();
            rows[index][..same].fill(String::new());
        }
        let keep = |cells: &Vec<String>| kept.iter().map(|column| cells[*column].clone()).collect();
        Self {
            header: keep(&header),
            rows: rows.iter().map(keep).collect(),
            labels: kept.iter().filter(|column| **column < labels).count(),
        }
    }
}

/// A sum of more nodes than this does not fit beside other factors on a typeset line.
const LONG: usize = 60;

impl Formula {
    pub(super) fn label(&self) -> String {
        self.name.as_ref().map_or_else(|| self.quantity.label(), |name| format!("{}({name})", self.quantity.label()))
    }

    /// The formula as LaTeX equations: itself, and then a definition for each integral or long sum that it abbreviates.
    pub(super) fn equations(&self, parameter: &str, latex: Latex) -> Vec<String> {
        let (theta, truth) = (latex.symbol(parameter), latex.symbol(&format!("{parameter}0")));
        let head = match self.quantity {
            Quantity::FisherInformation => format!("I({theta}) ="),
            Quantity::M3 => format!("m_3({theta}) ="),
            Quantity::Jacobian => format!("J({truth}, {theta}) \\propto"),
            Quantity::Delta2Published => "\\Delta_2^{\\mathrm{published}} =".into(),
            Quantity::Delta1 | Quantity::Delta2 | Quantity::Delta3a | Quantity::Delta3b => {
                format!("\\Delta_{{{}}} =", &self.quantity.key()["delta".len()..])
            }
            _ => format!(
                "\\text{{{}}}{} =",
                self.quantity.label(),
                self.name.as_ref().map_or(String::new(), |name| format!("({})", latex.symbol(name)))
            ),
        };
        let Some(tree) = &self.tree else { return vec![format!("{head} {}", self.latex)] };
        let mut parts: Vec<(Name, Expr)> = Vec::new();
        let short = abbreviated(tree, tree, &mut parts);
        let definitions = parts
            .iter()
            .map(|(name, part)| format!("\\quad\\text{{where }} {} = {}", latex.symbol(name), latex.write(part)));
        [format!("{head} {}", latex.write(&short))].into_iter().chain(definitions).collect()
    }
}

fn abbreviated(expr: &Expr, whole: &Expr, parts: &mut Vec<(Name, Expr)>) -> Expr {
    let name_for = |part: &Expr, parts: &mut Vec<(Name, Expr)>| {
        let taken = |name: Name| name == "K" || whole.has(name) || parts.iter().any(|(known, _)| *known == name);
        let name = parts
            .iter()
            .find(|(_, known)| known == part)
            .map_or_else(|| Expr::fresh_name("K", taken), |(name, _)| *name);
        parts.extend(parts.iter().all(|(known, _)| *known != name).then(|| (name, part.clone())));
        Expr::sym(name)
    };
    expr.map_children(|child| {
        child.rewrite(&mut |part| match part.node() {
            Node::Bind(..) => Some(name_for(part, parts)),
            Node::Add(_) if part.size() > LONG => {
                let inner = abbreviated(part, whole, parts);
                Some(if inner.size() > LONG { name_for(&inner, parts) } else { inner })
            }
            _ => None,
        })
    })
}
