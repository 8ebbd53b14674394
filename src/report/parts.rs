//! Formulas that are too long to write out, as a list of parts that each occur once.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::expr::{self, Binder, End, Expr, Name, Node, Notation, Rows};

/// Followed by a part's index, it stands for that part. The tie keeps it apart from a file's names.
const PREFIX: &str = "part‿";

/// A part of a formula, whose texts may name earlier parts. What binds a name is a part of its own.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Plain(String),
    /// The kind, the variable, and the body with the two ends. The kind is `integral`, `sum`, `root` or a tail's end.
    Bound(String, String, [String; 3]),
    /// The covariates' names, and the body.
    Mean(Vec<String>, String),
}

const BINDERS: [(&str, Binder); 3] = [("integral", Binder::Integral), ("sum", Binder::Sum), ("root", Binder::Root)];

#[derive(Default)]
pub(super) struct Writer {
    pub parts: Vec<Part>,
    indices: FxHashMap<Expr, usize>,
}

impl Notation for Writer {
    fn alias(&self, part: &Expr) -> Option<String> {
        self.indices.get(part).map(|index| format!("{PREFIX}{index}"))
    }
}

impl Writer {
    /// Smaller parts are written out.
    const LEAST: usize = 12;

    /// The formula's text, in terms of the parts.
    pub fn add(&mut self, formula: &Expr) -> String {
        self.visit(formula);
        self.write(formula)
    }

    fn visit(&mut self, part: &Expr) {
        if (part.size() < Self::LEAST && !part.binds()) || self.alias(part).is_some() {
            return;
        }
        part.node().children().iter().for_each(|child| self.visit(child));
        self.parts.push(match part.node() {
            Node::Bind(binder, variable, parts) => {
                let kind = match binder {
                    Binder::Tail { end } => end.value().to_string(),
                    _ => BINDERS.iter().find(|own| own.1 == *binder).expect("it is listed").0.into(),
                };
                Part::Bound(kind, variable.to_string(), parts.each_ref().map(|own| self.write(own)))
            }
            Node::Average(rows, body) => Part::Mean(rows.names.iter().map(Name::to_string).collect(), self.write(body)),
            _ => Part::Plain(self.write(part)),
        });
        self.indices.insert(part.clone(), self.parts.len() - 1);
    }
}

/// The parts as expressions, up to the first that cannot be read.
pub(super) struct Reader(Vec<Expr>);

impl Reader {
    pub fn new(parts: &[Part], design: &Rows) -> Self {
        let mut reader = Self(Vec::new());
        while let Some(part) = parts.get(reader.0.len()).and_then(|part| reader.part(part, design)) {
            reader.0.push(part);
        }
        reader
    }

    fn part(&self, part: &Part, design: &Rows) -> Option<Expr> {
        match part {
            Part::Plain(text) => self.read(text),
            Part::Mean(names, body) => Some(self.read(body)?.average(&renamed(design, names))),
            Part::Bound(kind, variable, [body, low, high]) => {
                let tail = || Some(Binder::Tail { end: End::new(kind.parse().ok()?) });
                let binder = BINDERS.iter().find(|own| own.0 == kind).map(|own| own.1).or_else(tail)?;
                Some(self.read(body)?.bind(binder, variable.into(), &self.read(low)?, &self.read(high)?))
            }
        }
    }

    pub fn read(&self, text: &str) -> Option<Expr> {
        let parsed = expr::parse(text).ok()?;
        let value = |(name, _): &(Name, _)| {
            let index = name.strip_prefix(PREFIX)?;
            Some(index.parse().ok().and_then(|index: usize| Some((*name, self.0.get(index)?.clone()))))
        };
        Some(parsed.expr.with_all(&parsed.uses.iter().filter_map(value).collect::<Option<Vec<_>>>()?))
    }
}

pub(super) fn renamed(design: &Rows, names: &[String]) -> Rows {
    let mut names = names.iter();
    design.renamed(|own| names.next().map_or(own, Into::into))
}
