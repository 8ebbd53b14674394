//! The rows that `--where` and `--drop-missing` keep.

use itertools::Itertools;

use super::number::{Numbers, is_missing, plain_value};
use crate::error::{Error, Result, quoted, suggestion};

/// A message lists at most this many of a column's values.
const LISTED: usize = 12;

#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    /// Columns with values. A row must have, in each of these columns, one of its values.
    pub only: &'a [(String, String)],
    pub drop_missing: bool,
}

/// What became of the rows.
#[derive(Default)]
pub struct Census {
    pub all: usize,
    pub chosen: usize,
    pub kept: usize,
    /// The rows that `--where` passed over because its own cell is missing.
    pub unlabelled: usize,
}

impl Selection<'_> {
    pub fn columns(&self) -> Vec<&str> {
        self.only.iter().map(|(column, _)| column.as_str()).unique().collect()
    }

    /// Whether each row is chosen, given the cells of each of the `columns`. Empty if there is no condition.
    pub fn chosen(&self, cells: &[Vec<String>], numbers: &Numbers, census: &mut Census) -> Result<Vec<bool>> {
        let mut chosen = vec![true; cells.first().map_or(0, Vec::len)];
        for (column, cells) in self.columns().into_iter().zip(cells) {
            let mut matches = vec![false; cells.len()];
            for (_, value) in self.only.iter().filter(|(own, _)| own == column) {
                let own = equal_to(value, cells, numbers.clone())?;
                if !own.contains(&true) {
                    return Err(no_match(column, value, cells));
                }
                matches.iter_mut().zip(own).for_each(|(any, own)| *any |= own);
            }
            let is_unlabelled = |row: &usize| chosen[*row] && !matches[*row] && is_missing(&cells[*row]);
            census.unlabelled += (0..cells.len()).filter(is_unlabelled).count();
            chosen.iter_mut().zip(matches).for_each(|(all, own)| *all &= own);
        }
        if !chosen.is_empty() && !chosen.contains(&true) {
            return Err(Error::new(format!("--where: no row has {}", self.describe())));
        }
        Ok(chosen)
    }

    fn describe(&self) -> String {
        let values =
            |column: &str| self.only.iter().filter(|(own, _)| own == column).map(|(_, value)| value).join(" or ");
        self.columns().into_iter().map(|column| format!("{column} = {}", values(column))).join(" and ")
    }

    /// Says what was left out. It is an error if nothing is left.
    pub fn notes(&self, Census { all, chosen, kept, unlabelled }: &Census) -> Result<Vec<String>> {
        if *kept == 0 {
            return Err(Error::new(format!("each of the {chosen} row(s) has a missing value, so there are no data"))
                .help("check that the right columns are read"));
        }
        let notes = [
            (!self.only.is_empty()).then(|| format!("{chosen} of the {all} rows have {}", self.describe())),
            (*unlabelled > 0).then(|| format!("{unlabelled} of the others lack the value by which rows are chosen")),
            self.drop_missing.then(|| format!("{} of {chosen} rows are left out for a missing value", chosen - kept)),
        ];
        Ok(notes.into_iter().flatten().collect())
    }
}

/// Which cells hold this text, or this number however it is written.
fn equal_to(value: &str, cells: &[String], mut numbers: Numbers) -> Result<Vec<bool>> {
    let Some(wanted) = plain_value(value) else { return Ok(cells.iter().map(|cell| cell == value).collect()) };
    for cell in cells {
        if !numbers.push(cell, &(0..0)) {
            numbers.push_missing();
        }
    }
    let numbers = numbers.finish().map_err(|(_, error)| error)?;
    // Long codes may differ only in digits that a number does not keep.
    let is_code = wanted.abs() >= 2f64.powi(53);
    Ok(cells.iter().zip(numbers).map(|(cell, number)| cell == value || (number == wanted && !is_code)).collect())
}

fn no_match(column: &str, value: &str, cells: &[String]) -> Error {
    let present = cells.iter().map(String::as_str).filter(|cell| !cell.is_empty()).unique().collect_vec();
    let more = present.len().checked_sub(LISTED).filter(|more| *more > 0);
    let listed = format!(
        "its values are {}{}",
        quoted(present.iter().take(LISTED).map(|cell| cell.escape_debug())),
        more.map_or(String::new(), |more| format!(" and {more} more"))
    );
    let near = Some(suggestion(value, present.iter().copied())).filter(|help| help.ends_with('?'));
    let help = match near {
        _ if present.is_empty() => "that column is empty".into(),
        _ if value.contains(',') => format!("{listed}; to keep several, give --where each on its own"),
        Some(near) if plain_value(value).is_none() => near,
        _ => listed,
    };
    Error::new(format!("--where: no row has {column} = {value}")).help(help)
}
