//! Finds what stands between a data file's columns.

use std::ops::Range;

use itertools::Itertools;

use super::number::{Decimal, is_number, is_value};
use super::rows::Line;
use crate::error::Error;

/// Stands for the delimiter of a file with one column.
const NONE: u8 = 0;

/// The first delimiter that splits most of the rows that hold numbers. `split` gives the first rows under a delimiter.
pub fn delimiter_of(
    split: impl Fn(u8) -> Vec<Line>,
    wanted: usize,
    decimal: Option<Decimal>,
) -> Result<u8, (Range<usize>, Error)> {
    let whole = split(NONE);
    let rows = whole
        .iter()
        .filter(|line| line.cells.iter().any(|cell| cell.contains(|letter: char| letter.is_ascii_digit())))
        .collect_vec();
    let splits = |delimiter: &u8| {
        let lines = split(*delimiter);
        let data = lines.iter().filter(|line| line.cells.iter().any(|cell| is_value(cell))).collect_vec();
        2 * data.iter().filter(|line| line.cells.len() > 1).count() >= data.len().max(1)
    };
    let Some(delimiter) = b"\t;|, ".iter().copied().find(splits) else { return Ok(NONE) };
    // Rows like `0,62` or `1 234` are two cells or one number.
    let is_single = |line: &&Line| line.cells.len() == 1 && is_number(&line.cells[0]);
    let Some(first) =
        whole.iter().position(|line| is_single(&line)).filter(|_| wanted == 1 && matches!(delimiter, b',' | b' '))
    else {
        return Ok(delimiter);
    };
    let is_single_column = 4 * rows.iter().filter(|line| is_single(line)).count() >= 3 * (whole.len() - first);
    let header = first.checked_sub(1).map(|above| whole[above].cells.concat());
    let is_ragged =
        !whole[first..].iter().map(|line| line.cells.concat().matches(char::from(delimiter)).count()).all_equal();
    let is_numbered = whole.len() > first + 1
        && (1..)
            .zip(&whole[first..])
            .all(|(number, line)| line.cells.concat().split(char::from(delimiter)).next() == Some(&number.to_string()));
    match header {
        _ if !is_single_column => Ok(delimiter),
        Some(header) if header.contains(char::from(delimiter)) && !is_ragged && decimal != Some(Decimal::Comma) => {
            Ok(delimiter)
        }
        Some(_) if !is_numbered => Ok(NONE),
        _ if decimal == Some(Decimal::Comma) || is_ragged => Ok(NONE),
        _ if decimal == Some(Decimal::Point) || delimiter == b' ' => Ok(delimiter),
        _ => Err((
            whole[first].span.clone(),
            Error::new("this row is ambiguous: it may be one number with a decimal comma, or two columns")
                .help("say which with --decimal comma or --decimal point"),
        )),
    }
}
