//! Splits a data file into rows and cells.

use std::ops::Range;
use std::sync::Arc;

use csv::StringRecord;

use crate::error::{Place, Source};

/// The header and the first data must lie within this many rows.
const HEAD: usize = 200;

pub struct Line {
    pub span: Range<usize>,
    pub cells: Vec<String>,
}

impl Line {
    pub fn place(&self, source: &Arc<Source>) -> Place {
        Place { source: source.clone(), span: self.span.clone() }
    }

    /// The number of cells up to the last that is filled.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// The rows that are not empty, each split into trimmed cells.
pub struct Rows<'a> {
    reader: csv::Reader<&'a [u8]>,
    text: &'a str,
    delimiter: u8,
    record: StringRecord,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, delimiter: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(text.as_bytes());
        Self { reader, text, delimiter, record: StringRecord::new() }
    }

    /// The place of the next row.
    pub fn advance(&mut self) -> Option<Range<usize>> {
        loop {
            let start = self.reader.position().byte() as usize;
            self.reader.read_record(&mut self.record).ok().filter(|found| *found)?;
            let row = self.text[start..self.reader.position().byte() as usize].trim_end_matches(['\r', '\n']);
            // A lone "" is how one missing cell is saved, so it is no empty row.
            if self.cells().any(|cell| !cell.is_empty()) || row.trim() == "\"\"" {
                return Some(start + row.len() - row.trim_start_matches(['\r', '\n']).len()..start + row.len());
            }
        }
    }

    /// The cells with their spaces.
    pub fn raw_cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        let cells = self.raw_cells().filter(|cell| self.delimiter != b' ' || !cell.is_empty());
        cells.map(|cell| cell.trim().strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell).trim())
    }

    /// One cell of each row from the place `start` on.
    pub fn column(mut self, column: usize, start: usize) -> Vec<String> {
        let mut cells = Vec::new();
        while let Some(span) = self.advance() {
            cells.extend((span.start >= start).then(|| self.cells().nth(column).unwrap_or("").into()));
        }
        cells
    }

    pub fn head(mut self) -> Vec<Line> {
        std::iter::from_fn(|| self.advance().map(|span| Line { span, cells: self.cells().map(String::from).collect() }))
            .take(HEAD)
            .collect()
    }
}
