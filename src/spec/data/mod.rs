//! Data files as people save them. Whatever could be read in two ways is refused, and no row is dropped in silence.

mod delimiter;
mod header;
mod layout;
mod number;
mod quotes;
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
use quotes::{check_closed, check_enclosed};
use rows::{Line, Rows};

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
            return Err(Error::new(format!("{name} is not UTF-8 text: it holds zero bytes"))
                .help("save the sheet as CSV, with the encoding UTF-8"));
        }
        let text = if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") };
        let mut file = Self { source: Arc::new(Source { name, text }), starts: Vec::new(), notes: Vec::new() };
        let values = file.parse(wanted, renamed, decimal)?;
        Ok((file, values))
    }

    fn parse(&mut self, wanted: &[&str], renamed: &[(String, String)], decimal: Option<Decimal>) -> Result<Vec<f64>> {
        let source = self.source.clone();
        let text = source.text.as_str();
        let place = |span: Range<usize>| Place { source: source.clone(), span };
        let at_start = |error: Error, span: &Range<usize>| error.at(&line_at(&source, span.start));
        let delimiter = delimiter_of(|delimiter| Rows::new(text, delimiter).head(), wanted.len(), decimal)
            .map_err(|(span, error)| error.at(&place(span)))?;
        let head = Rows::new(text, delimiter).head();
        // An open quote may be why no data are found.
        for Line { span, .. } in &head {
            check_closed(&text[span.clone()], delimiter).map_err(|error| at_start(error, span))?;
        }
        let layout = Layout::find(&head, wanted, renamed, &source, &mut self.notes)?;
        let mut numbers = Numbers::new(decimal.or((delimiter == b';').then_some(Decimal::Comma)), decimal.is_some());
        let (mut rows, mut last_end, mut blank_lines) = (Rows::new(text, delimiter), None, 0);
        while let Some(span) = rows.advance() {
            let (row, is_data) = (&text[span.clone()], span.start >= layout.start);
            check_closed(row, delimiter)
                .and_then(|()| check_enclosed(row, rows.cells().count(), is_data, delimiter, &layout))
                .map_err(|error| at_start(error, &span))?;
            let gap = last_end.replace(span.end).map_or("", |end| &text[end..span.start]);
            if is_data {
                read_row(&rows, &span, wanted, &layout, &mut numbers).map_err(|error| at_start(error, &span))?;
                blank_lines += gap.matches('\n').count().saturating_sub(1);
                self.starts.push(span.start);
            }
        }
        // In a single column, that is also how a spreadsheet saves an empty cell.
        if layout.is_one_column && blank_lines > 0 {
            self.notes
                .push(format!("{blank_lines} blank line(s) among the data are skipped, and may be missing values"));
        }
        numbers.finish().map_err(|(span, error)| error.at(&place(span)))
    }

    pub fn rows(&self) -> usize {
        self.starts.len()
    }

    pub fn place(&self, row: usize) -> Place {
        line_at(&self.source, self.starts[row])
    }
}

fn line_at(source: &Arc<Source>, start: usize) -> Place {
    Place { source: source.clone(), span: start..start + source.text[start..].lines().next().map_or(0, str::len) }
}

/// Adds the wanted cells of the current row to `numbers`.
fn read_row(rows: &Rows, span: &Range<usize>, wanted: &[&str], layout: &Layout, numbers: &mut Numbers) -> Result<()> {
    let fail = |message: String, help: &str| Err(Error::new(message).help(help));
    let filled = rows.cells().enumerate().filter(|(_, cell)| !cell.is_empty()).last().map_or(0, |(last, _)| last + 1);
    if filled > layout.width
        || (rows.cells().count() < layout.least_width && filled > layout.columns.iter().copied().max().unwrap_or(0))
    {
        return fail(
            format!("this row has {filled} cells, where the others have {}", layout.width),
            "a decimal comma or a comma in a text needs quotes, or semicolons between the columns",
        );
    } else if let Some(label) = rows
        .cells()
        .find(|cell| cell.len() < 13 && !cell.starts_with(|first: char| first.is_ascii_digit()) && is_summary(cell))
    {
        return fail(
            format!("this row is labelled `{label}`, so it looks like a summary and not an observation"),
            "remove the row, or change its label",
        );
    }
    for (name, column) in wanted.iter().zip(&layout.columns) {
        let cell = rows.cells().nth(*column).unwrap_or("");
        if numbers.push(cell, span) {
            continue;
        } else if is_missing(cell) {
            return fail(
                format!("the value of `{name}` is missing"),
                "fill it in, or remove the row; no row is dropped for you",
            );
        } else if cell.contains(UNREADABLE) {
            return Err(not_utf8(&format!("this value of `{name}`")));
        }
        return fail(
            format!(
                "the value of `{name}` is `{}`, which is not a number",
                cell.chars().take(40).collect::<String>().escape_debug()
            ),
            "correct it, or remove the row; units belong in the header",
        );
    }
    Ok(())
}

/// Stands in the text for bytes that are not UTF-8. They do no harm in a cell that is not used.
const UNREADABLE: char = char::REPLACEMENT_CHARACTER;

fn not_utf8(what: &str) -> Error {
    Error::new(format!("the file was not saved as UTF-8, so {what} cannot be read"))
        .help("save it with the encoding UTF-8; in Excel that is \"CSV UTF-8\"")
}

fn is_summary(cell: &str) -> bool {
    ["total", "totals", "grand total", "subtotal", "sum", "mean", "average"]
        .iter()
        .any(|label| cell.trim_end_matches(':').eq_ignore_ascii_case(label))
}
