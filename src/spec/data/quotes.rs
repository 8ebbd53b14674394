//! A quoted cell may hold line breaks. So a stray quote, or a pair of ditto marks, would swallow rows.

use itertools::Itertools;

use super::layout::Layout;
use super::number::is_number_like;
use super::rows::{Line, Rows};
use crate::error::Error;

const BREAKS: [char; 2] = ['\n', '\r'];
const REMEDY: &str = "close the quote or remove it, and write out what a ditto mark stands for";

/// Refuses a row that runs on because a quote is not closed, or only by a quote inside another cell.
pub fn check_closed(row: &str, delimiter: u8) -> Result<(), Error> {
    if !row.contains(BREAKS) {
        return Ok(());
    }
    let is_closed = |cell: &str| row.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
    let mut rows = Rows::new(row, delimiter);
    rows.advance();
    if rows.raw_cells().filter(|cell| cell.contains(BREAKS)).all(is_closed) {
        return Ok(());
    }
    Err(Error::new("a quote opens in this row and is not closed, so it would swallow the rows below").help(REMEDY))
}

/// Refuses a row whose quotes enclose what may be other observations, or other cells. It has `count` cells.
pub fn check_enclosed(row: &str, count: usize, is_data: bool, delimiter: u8, layout: &Layout) -> Result<(), Error> {
    if !row.contains('"') || (count >= layout.width && !row.contains(BREAKS)) {
        return Ok(());
    }
    let unquoted = |line: &str| line.split(char::from(delimiter)).map(|cell| cell.trim().to_string()).collect_vec();
    let dittos = |cells: &[String]| cells.iter().filter(|cell| *cell == "\"").count();
    let is_observation = |cells: &[String]| {
        layout.columns.iter().all(|column| cells.get(*column).is_some_and(|cell| is_number_like(cell)))
            || (cells.len() >= layout.width.max(2) && dittos(cells) > 0)
    };
    let stands_alone = |line: &&str| {
        is_observation(&unquoted(line))
            || Rows::new(line, delimiter).head().iter().any(|Line { cells, .. }| is_observation(cells))
    };
    let message = if row.split(BREAKS).filter(stands_alone).count() > usize::from(is_data) {
        let lines = row.lines().count();
        format!("this row is ambiguous: its quotes may enclose one cell of {lines} lines, or swallow observations")
    } else if count < layout.width && dittos(&unquoted(row)) > 1 {
        "this row is ambiguous: its quotes may enclose one cell, or be ditto marks".into()
    } else {
        return Ok(());
    };
    Err(Error::new(message).help(format!("{REMEDY}; if it is one cell, put it on one line")))
}
