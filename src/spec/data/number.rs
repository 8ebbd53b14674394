//! Numbers with a decimal point or a decimal comma, and with or without marks between the thousands.

use std::ops::Range;

use super::UNREADABLE;
use crate::error::Error;

/// The decimal mark of a data file.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

pub fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "#nv", "<na>", "nan", "null", "none", "missing", ".", "-", "–", "?"]
        .iter()
        .any(|marker| cell.eq_ignore_ascii_case(marker))
}

/// Whether a cell begins as a number, or is an infinity or a spreadsheet's error.
pub fn resembles_number(cell: &str) -> bool {
    cell.trim_start_matches(['-', '−', '+', '.', '<', '>', '~', '$', UNREADABLE])
        .starts_with(|first: char| first.is_numeric() || first == '∞')
        || cell.parse::<f64>().is_ok()
        || (cell.starts_with('#') && cell.ends_with(['!', '?']))
}

/// Whether a cell stands where a number would: it is one, or a missing one.
pub fn is_number_like(cell: &str) -> bool {
    is_value(cell) || (!cell.is_empty() && is_missing(cell))
}

/// 1 or 0 for TRUE or FALSE, as R, pandas and spreadsheets in several languages write them.
pub fn truth(cell: &str) -> Option<f64> {
    let is_among = |words: &[&str]| words.iter().any(|word| cell.eq_ignore_ascii_case(word));
    let is_true = is_among(&["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero"]);
    (is_true || is_among(&["false", "falsch", "faux", "falso"])).then_some(f64::from(is_true))
}

pub fn is_value(cell: &str) -> bool {
    is_number(cell) || truth(cell).is_some()
}

/// A value as it is typed in a command.
pub fn plain_value(text: &str) -> Option<f64> {
    truth(text).or_else(|| reading(text, Decimal::Point).filter(|_| !text.contains(',')))
}

pub fn is_number(cell: &str) -> bool {
    reading(cell, Decimal::Point).or(reading(cell, Decimal::Comma)).is_some()
}

fn reading(cell: &str, decimal: Decimal) -> Option<f64> {
    let plain = |text: &str| text.parse::<f64>().ok().filter(|value| value.is_finite());
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    if let Some(value) = plain(cell).filter(|_| !cell.contains(other)) {
        return Some(value);
    }
    let (sign, digits) =
        cell.strip_prefix(['-', '−']).map_or(("", cell.strip_prefix('+').unwrap_or(cell)), |digits| ("-", digits));
    let (whole, fraction) = digits
        .split_once(mark)
        .map_or((digits, String::new()), |(whole, fraction)| (whole, format!(".{}", fraction.replace('−', "-"))));
    let groups: Vec<&str> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let is_digits = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
    plain(&format!("{sign}{}{fraction}", groups.concat()))
        .filter(|_| !digits.starts_with(['+', '-']) && (groups.len() == 1 || (is_grouped && is_digits)))
}

/// Reads cells, and settles those like `1,234` once the whole file has been seen.
#[derive(Clone)]
pub struct Numbers {
    /// What the option or the delimiter says.
    presumed: Option<Decimal>,
    is_forced: bool,
    values: Vec<f64>,
    /// Whether some cell can only have a decimal point, and whether some can only have a decimal comma.
    seen: [bool; 2],
    /// Each open cell's index and its reading with a decimal comma.
    open: Vec<(usize, f64)>,
    /// The first open cell that holds a point, and the first that holds a comma.
    examples: [Option<(Range<usize>, String)>; 2],
}

impl Numbers {
    pub fn new(presumed: Option<Decimal>, is_forced: bool) -> Self {
        Self { presumed, is_forced, values: Vec::new(), seen: [false; 2], open: Vec::new(), examples: [None, None] }
    }

    /// False if the cell is no number.
    pub fn push(&mut self, cell: &str, row: &Range<usize>) -> bool {
        let read = |decimal: Decimal| {
            (!self.is_forced || self.presumed == Some(decimal)).then(|| reading(cell, decimal)).flatten()
        };
        let point = read(Decimal::Point);
        // Only a mark before exactly three digits can be read both ways.
        let is_settled = point.is_some()
            && !cell.contains(',')
            && cell.rsplit_once('.').is_none_or(|(_, fraction)| fraction.len() != 3);
        match (point, if is_settled { None } else { read(Decimal::Comma) }) {
            (None, None) => return truth(cell).inspect(|value| self.values.push(*value)).is_some(),
            (Some(point), Some(comma)) if point != comma => {
                self.open.push((self.values.len(), comma));
                self.examples[usize::from(cell.contains(','))].get_or_insert_with(|| (row.clone(), cell.into()));
                self.values.push(point);
            }
            (Some(value), _) | (_, Some(value)) => {
                self.seen[usize::from(point.is_none())] |= cell.contains(['.', ',']);
                self.values.push(value);
            }
        }
        true
    }

    pub fn push_missing(&mut self) {
        self.values.push(f64::NAN);
    }

    pub fn finish(mut self) -> Result<Vec<f64>, (Range<usize>, Error)> {
        let has_commas = self.examples[1].is_some();
        let decimal = match self.seen {
            [true, false] => Some(Decimal::Point),
            // A stray 1.234 among decimal commas may as well be a slip as a thousand.
            [false, true] => self.examples[0].is_none().then_some(Decimal::Comma),
            [false, false] if has_commas => self.presumed.filter(|_| self.examples[0].is_none()),
            // Between semicolons, 8.064 may as well be thousands.
            [false, false] => (self.presumed != Some(Decimal::Comma)).then_some(Decimal::Point),
            [true, true] => None,
        };
        if decimal == Some(Decimal::Comma) {
            self.open.iter().for_each(|(index, value)| self.values[*index] = *value);
        }
        match self.examples.into_iter().flatten().next().filter(|_| decimal.is_none()) {
            Some((row, cell)) => Err((
                row,
                Error::new(format!("`{cell}` is ambiguous: its mark may be a decimal one, or stand between thousands"))
                    .help("say which with --decimal point or --decimal comma"),
            )),
            None => Ok(self.values),
        }
    }
}
