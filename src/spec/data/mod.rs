//! Data files as people save them. Whatever could be read in two ways is refused, and no row is dropped in silence.

mod delimiter;
mod header;
mod layout;
mod number;
mod rows;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub use number::Decimal;

use super::read_bytes;
use crate::error::{Error, Place, Result, Source};
use delimiter::delimiter_of;
use layout::Layout;
use number::{Numbers, is_missing};
use rows::Rows;

const MAX_BYTES: u64 = 1 << 30;

pub struct DataFile {
    source: Arc<Source>,
    /// Where each observation starts.
    starts: Vec<usize>,
    pub notes: Vec<String>,
}

impl DataFile {
    /// Returns the `wanted` columns of each observation in turn. `renamed` gives the file's name or number for some of them.
    pub fn read(
        path: &Path,
        wanted: &[&str],
        renamed: &[(String, String)],
        decimal: Option<Decimal>,
    ) -> Result<(Self, Vec<f64>)> {
        let (bytes, name) = (
            read_bytes(path, MAX_BYTES)?,
            if path == "-" { "standard input".into() } else { path.display().to_string() },
        );
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        if text.contains('\0') {
            return Err(
                Error::new(format!("{name} is not a text file")).help("save the sheet as CSV, with the encoding UTF-8")
            );
        }
        let text = if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") };
        let mut file = Self { source: Arc::new(Source { name, text }), starts: Vec::new(), notes: Vec::new() };
        let values = file.parse(wanted, renamed, decimal)?;
        Ok((file, values))
    }

    fn parse(&mut self, wanted: &[&str], renamed: &[(String, String)], decimal: Option<Decimal>) -> Result<Vec<f64>> {
        let source = self.source.clone();
        let place = |span: Range<usize>| Place { source: source.clone(), span };
        let delimiter = delimiter_of(|delimiter| Rows::new(&source.text, delimiter).head(), wanted.len(), decimal)
            .map_err(|(span, error)| error.at(&place(span)))?;
        let layout =
            Layout::find(&Rows::new(&source.text, delimiter).head(), wanted, renamed, &source, &mut self.notes)?;
        let (mut rows, mut numbers) = (
            Rows::new(&source.text, delimiter),
            Numbers::new(decimal.or((delimiter == b';').then_some(Decimal::Comma)), decimal.is_some()),
        );
        while let Some(span) = rows.advance() {
            if span.start < layout.start {
                continue;
            }
            let fail = |message: String, help: &str| Err(place(span.clone()).error(message).help(help));
            let filled =
                rows.cells().enumerate().filter(|(_, cell)| !cell.is_empty()).last().map_or(0, |(last, _)| last + 1);
            if filled > layout.width
                || (rows.cells().count() < layout.least_width
                    && filled > layout.columns.iter().copied().max().unwrap_or(0))
            {
                return fail(
                    format!("this row has {filled} cells, where the others have {}", layout.width),
                    "a decimal comma or a comma in a text needs quotes, or semicolons between the columns",
                );
            } else if let Some(label) = rows.cells().find(|cell| {
                cell.len() < 13 && !cell.starts_with(|first: char| first.is_ascii_digit()) && is_summary(cell)
            }) {
                return fail(
                    format!("this row is labelled `{label}`, so it looks like a summary and not an observation"),
                    "remove the row, or change its label",
                );
            }
            for (name, column) in wanted.iter().zip(&layout.columns) {
                let cell = rows.cells().nth(*column).unwrap_or("");
                if numbers.push(cell, &span) {
                    continue;
                } else if is_missing(cell) {
                    return fail(
                        format!("the value of `{name}` is missing"),
                        "fill it in, or remove the row; no row is dropped for you",
                    );
                }
                return fail(
                    format!(
                        "the value of `{name}` is `{}`, which is not a number",
                        cell.chars().take(40).collect::<String>().escape_debug()
                    ),
                    "correct it, or remove the row; units belong in the header",
                );
            }
            self.starts.push(span.start);
        }
        numbers.finish().map_err(|(span, error)| error.at(&place(span)))
    }

    pub fn rows(&self) -> usize {
        self.starts.len()
    }

    pub fn place(&self, row: usize) -> Place {
        let start = self.starts[row];
        Place {
            source: self.source.clone(),
            span: start..start + self.source.text[start..].lines().next().map_or(0, str::len),
        }
    }
}

fn is_summary(cell: &str) -> bool {
    ["total", "totals", "grand total", "subtotal", "sum", "mean", "average"]
        .iter()
        .any(|label| cell.trim_end_matches(':').eq_ignore_ascii_case(label))
}
