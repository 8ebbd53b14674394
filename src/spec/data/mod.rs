//! Data as people save them. Whatever could be read in two ways is refused, and no row is dropped in silence.

mod columns;
mod delimiter;
mod header;
mod layout;
mod number;
mod quotes;
mod rows;
mod selection;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub use columns::{Column, Table};
use itertools::Itertools;
pub use number::Decimal;
pub use selection::Selection;

use super::read_bytes;
use crate::error::{Error, Place, Result, Source, suggestion};
use delimiter::delimiter_of;
use layout::Layout;
use number::{Numbers, is_missing, resembles_number, truth};
use quotes::{check_closed, check_enclosed};
use rows::{Line, Rows};
use selection::Census;

const MAX_BYTES: u64 = 1 << 30;

/// What to read.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub wanted: &'a [&'a str],
    /// Read only if the data have them, with NaN for a missing value.
    pub optional: &'a [&'a str],
    /// A file's name or number for some of those columns.
    pub renamed: &'a [(String, String)],
    pub decimal: Option<Decimal>,
    pub selection: Selection<'a>,
}

impl<'a> Request<'a> {
    fn other_name(&self, name: &str) -> Option<&'a str> {
        self.renamed.iter().find(|(own, _)| own == name).map(|(_, other)| other.as_str())
    }

    fn check_renamed(&self) -> Result<()> {
        let known = || self.wanted.iter().chain(self.optional).copied();
        self.renamed.iter().find(|(name, _)| !known().contains(name.as_str())).map_or(Ok(()), |(name, _)| {
            Err(Error::new(format!("--column: the model has no column `{name}`")).help(suggestion(name, known())))
        })
    }
}

pub struct Dataset {
    /// The wanted columns, and then the optional ones that were found.
    pub names: Vec<String>,
    /// Each row in turn.
    pub values: Vec<f64>,
    pub notes: Vec<String>,
    origin: Origin,
    /// Where each row stands in the origin.
    places: Vec<usize>,
}

enum Origin {
    /// A row's place is where it starts.
    File(Arc<Source>),
    /// A row's place is its index.
    Columns,
}

impl Origin {
    fn describe(&self, place: usize) -> String {
        match self {
            Self::File(source) => format!("line {}", source.text[..place].matches('\n').count() + 1),
            Self::Columns => format!("row {}", place + 1),
        }
    }

    fn locate(&self, error: Error, place: usize) -> Error {
        match self {
            Self::File(source) => error.at(&line_at(source, place)),
            Self::Columns => {
                let message = format!("{}, in {}", error.message(), self.describe(place));
                error.reworded(message)
            }
        }
    }
}

impl Dataset {
    pub fn read(path: &Path, request: &Request) -> Result<Self> {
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
        Self::parse(&Arc::new(Source { name, text }), request)
    }

    fn parse(source: &Arc<Source>, request: &Request) -> Result<Self> {
        let (text, Request { wanted, decimal, selection, .. }) = (source.text.as_str(), *request);
        let place = |span: Range<usize>| Place { source: source.clone(), span };
        let at_start = |error: Error, span: &Range<usize>| error.at(&line_at(source, span.start));
        let delimiter = delimiter_of(|delimiter| Rows::new(text, delimiter).head(), wanted.len(), decimal)
            .map_err(|(span, error)| error.at(&place(span)))?;
        let head = Rows::new(text, delimiter).head();
        // An open quote may be why no data are found.
        for Line { span, .. } in &head {
            check_closed(&text[span.clone()], delimiter).map_err(|error| at_start(error, span))?;
        }
        let (mut notes, mut census) = (Vec::new(), Census::default());
        let layout = Layout::find(&head, request, source, &mut notes)?;
        let numbers = Numbers::new(decimal.or((delimiter == b';').then_some(Decimal::Comma)), decimal.is_some());
        let labels = layout.labels.iter().map(|column| Rows::new(text, delimiter).column(*column, layout.start));
        let chosen = selection.chosen(&labels.collect_vec(), &numbers, &mut census)?;

        let mut cells = Cells { request, layout: &layout, numbers, has_truths: vec![false; layout.names.len()] };
        let (mut rows, mut starts, mut last_end, mut blank_lines) = (Rows::new(text, delimiter), Vec::new(), None, 0);
        while let Some(span) = rows.advance() {
            crate::workers::stop_if_interrupted();
            let (row, is_data) = (&text[span.clone()], span.start >= layout.start);
            check_closed(row, delimiter)
                .and_then(|()| check_enclosed(row, rows.cells().count(), is_data, delimiter, &layout))
                .map_err(|error| at_start(error, &span))?;
            let gap = last_end.replace(span.end).map_or("", |end| &text[end..span.start]);
            if !is_data {
                continue;
            }
            check_width(&rows, &layout).map_err(|error| at_start(error, &span))?;
            blank_lines += gap.matches('\n').count().saturating_sub(1);
            if chosen.get(census.all) != Some(&false) {
                census.chosen += 1;
                starts.extend(cells.read(&rows, &span).map_err(|error| at_start(error, &span))?.then_some(span.start));
            }
            census.all += 1;
        }
        // In a single column, that is also how a spreadsheet saves an empty cell.
        if layout.is_one_column && blank_lines > 0 {
            notes.push(format!("{blank_lines} blank line(s) among the data are skipped, and may be missing values"));
        }
        notes.extend(selection.notes(&Census { kept: starts.len(), ..census })?);
        let values = cells.numbers.finish().map_err(|(span, error)| error.at(&place(span)))?;
        let data =
            Self { names: layout.names.clone(), values, notes, origin: Origin::File(source.clone()), places: starts };
        cells.has_truths.iter().positions(|has| *has).try_for_each(|column| data.check_binary(column))?;
        Ok(data)
    }

    /// TRUE and FALSE stand only among zeros and ones.
    fn check_binary(&self, column: usize) -> Result<()> {
        let name = &self.names[column];
        let other = self.column(column).find_position(|value| *value != 0.0 && *value != 1.0 && !value.is_nan());
        other.map_or(Ok(()), |(row, value)| {
            let error = Error::new(format!("`{name}` is {value} here, but TRUE or FALSE in another row"));
            Err(self.locate(error.help("TRUE and FALSE are read as 1 and 0, in a column that has no other value"), row))
        })
    }

    pub fn rows(&self) -> usize {
        self.places.len()
    }

    pub fn column(&self, index: usize) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().skip(index).step_by(self.names.len()).copied()
    }

    pub fn named(&self, name: &str) -> Option<impl Iterator<Item = f64> + Clone + use<'_>> {
        self.names.iter().position(|own| own == name).map(|index| self.column(index))
    }

    /// Where a row stands, for a sentence.
    pub fn describe(&self, row: usize) -> String {
        self.origin.describe(self.places[row])
    }

    /// The error, with the place of the row that causes it.
    pub fn locate(&self, error: Error, row: usize) -> Error {
        self.origin.locate(error, self.places[row])
    }
}

fn line_at(source: &Arc<Source>, start: usize) -> Place {
    Place { source: source.clone(), span: start..start + source.text[start..].lines().next().map_or(0, str::len) }
}

fn check_width(rows: &Rows, layout: &Layout) -> Result<()> {
    let filled = rows.cells().enumerate().filter(|(_, cell)| !cell.is_empty()).last().map_or(0, |(last, _)| last + 1);
    if filled > layout.width
        || (rows.cells().count() < layout.least_width && filled > layout.columns.iter().copied().max().unwrap_or(0))
    {
        return Err(Error::new(format!("this row has {filled} cells, where the others have {}", layout.width))
            .help("a decimal comma or a comma in a text needs quotes, or semicolons between the columns"));
    }
    Ok(())
}

/// The cells that have been read so far.
struct Cells<'a> {
    request: &'a Request<'a>,
    layout: &'a Layout,
    numbers: Numbers,
    /// For each column, whether it has TRUE or FALSE.
    has_truths: Vec<bool>,
}

impl Cells<'_> {
    /// Adds the current row, unless it is dropped for a missing value.
    fn read(&mut self, rows: &Rows, span: &Range<usize>) -> Result<bool> {
        let is_label = |cell: &&str| {
            cell.len() < 13 && !cell.starts_with(|first: char| first.is_ascii_digit()) && is_summary(cell)
        };
        let is_asked = |cell: &&str| self.request.selection.only.iter().any(|(_, value)| value == cell);
        if let Some(label) = rows.cells().filter(is_label).find(|label| !is_asked(label)) {
            let message = format!("this row is labelled `{label}`, so it looks like a summary and not an observation");
            return Err(Error::new(message).help("remove the row, or change its label"));
        }
        let (required, cell) = (self.request.wanted.len(), |column: &usize| rows.cells().nth(*column).unwrap_or(""));
        if self.request.selection.drop_missing && self.layout.columns[..required].iter().map(cell).any(is_missing) {
            return Ok(false);
        }
        for (index, (name, cell)) in self.layout.names.iter().zip(self.layout.columns.iter().map(cell)).enumerate() {
            if self.numbers.push(cell, span) {
                self.has_truths[index] |= truth(cell).is_some();
            } else if is_missing(cell) && index >= required {
                self.numbers.push_missing();
            } else {
                return Err(not_a_number(name, cell));
            }
        }
        Ok(true)
    }
}

fn missing(name: &str) -> Error {
    Error::new(format!("the value of `{name}` is missing"))
        .help("fill it in, or remove the row; in `fit`, --drop-missing leaves out all such rows")
}

fn not_a_number(name: &str, cell: &str) -> Error {
    if is_missing(cell) {
        return missing(name);
    } else if cell.contains(UNREADABLE) {
        return not_utf8(&format!("this value of `{name}`"));
    }
    let help = match cell.contains(char::is_numeric) || resembles_number(cell) {
        true => "correct it, or remove the row; units belong in the header",
        false => "correct it, or remove the row; write two groups as 0 and 1, or as FALSE and TRUE",
    };
    let shown = cell.chars().take(40).collect::<String>();
    Error::new(format!("the value of `{name}` is `{}`, which is not a number", shown.escape_debug())).help(help)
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
