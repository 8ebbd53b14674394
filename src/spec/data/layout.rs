//! Finds a data file's delimiter, its header, and the columns that the model needs.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::number::{Decimal, is_number, is_number_like, resembles_number};
use crate::error::{Error, Place, Result, Source, quoted, suggestion};

pub struct Line {
    pub span: Range<usize>,
    pub cells: Vec<String>,
}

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
        let data = lines.iter().filter(|line| line.cells.iter().any(|cell| is_number(cell))).collect_vec();
        2 * data.iter().filter(|line| line.cells.len() > 1).count() >= data.len().max(1)
    };
    let Some(delimiter) = [b'\t', b';', b'|', b',', b' '].into_iter().find(splits) else { return Ok(NONE) };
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

pub struct Layout {
    /// Where the first observation starts.
    pub start: usize,
    /// The cell of each wanted column.
    pub columns: Vec<usize>,
    /// The most and the fewest cells that a row may have.
    pub width: usize,
    pub least_width: usize,
}

/// A heading without its letter case, a comment sign before it, or a unit after it.
fn bare(heading: &str) -> String {
    heading.trim_start_matches('#').split(['(', '[']).next().unwrap_or("").trim().to_lowercase()
}

impl Line {
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn numeric(&self) -> Vec<usize> {
        self.cells.iter().positions(|cell| is_number_like(cell)).collect()
    }

    /// Whether this line may be the header, and `next` a bad observation, judging by this cell of each.
    fn may_head(&self, next: &Line, cell: usize) -> bool {
        let words = |line: &Line| {
            line.cells.get(cell).map_or(Vec::new(), |cell| bare(cell).split_whitespace().map(is_number).collect())
        };
        !self.cells[0].starts_with("sep=")
            && self.width() >= next.width()
            && (words(self).len() == 1 || words(next).contains(&true))
    }

    /// The cells with this heading: exactly if any is, and else loosely.
    fn headed(&self, name: &str) -> Vec<usize> {
        let exact = self.cells.iter().positions(|cell| cell == name).collect_vec();
        if exact.is_empty() {
            self.cells.iter().positions(|cell| !cell.is_empty() && bare(cell) == name.to_lowercase()).collect()
        } else {
            exact
        }
    }
}

impl Layout {
    pub fn find(
        head: &[Line],
        wanted: &[&str],
        renamed: &[(String, String)],
        source: &Arc<Source>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        if let Some((name, _)) = renamed.iter().find(|(name, _)| !wanted.contains(&name.as_str())) {
            return Err(Error::new(format!("--column: the model has no column `{name}`"))
                .help(suggestion(name, wanted.iter().copied())));
        }
        let at = |line: &Line| Place { source: source.clone(), span: line.span.clone() };
        let asked = wanted
            .iter()
            .map(|name| renamed.iter().find(|(own, _)| own == name).map_or(*name, |(_, other)| other))
            .collect_vec();
        let named =
            head.iter().position(|line| asked.iter().all(|name| !is_number(name) && !line.headed(name).is_empty()));
        // With no such header, the data start where a row is all numbers, or has its numbers where the next has.
        let starts_data = |index: &usize| {
            let (line, next) = (&head[*index], head.get(index + 1));
            let is_like_next = next.is_none_or(|next| {
                line.numeric().iter().all(|cell| next.numeric().contains(cell)) && line.width() == next.width()
            });
            !line.numeric().is_empty()
                && (is_like_next || line.cells.iter().all(|cell| cell.is_empty() || is_number_like(cell)))
        };
        let first =
            named.map(|header| header + 1).or((0..head.len()).find(starts_data)).filter(|first| *first < head.len());
        let first =
            first.ok_or_else(|| Error::new(format!("{} has no data: no row of numbers was found", source.name)))?;
        // A row above the data that resembles a number is a bad observation, not a header.
        let is_slip = |line: &Line| {
            line.cells == [""]
                || head[first]
                    .numeric()
                    .iter()
                    .any(|cell| line.cells.get(*cell).is_some_and(|cell| resembles_number(cell)))
        };
        let first = first
            - head[..first]
                .iter()
                .rev()
                .take_while(|line| named.is_none() && line.cells.len() >= head[first].width() && is_slip(line))
                .count();
        let (header, rows) = (first.checked_sub(1).map(|header| &head[header]), &head[first..]);

        let usual = rows
            .iter()
            .map(|row| row.cells.len())
            .counts()
            .into_iter()
            .max_by_key(|(width, count)| (*count, *width))
            .map_or(0, |(width, _)| width);
        let has_row_names = header.is_some_and(|header| header.cells.len() + 1 == usual)
            && rows.iter().all(|row| row.width() == usual)
            && {
                let is_label = |(number, row): (usize, &Line)| {
                    !is_number(&row.cells[0])
                        || row.cells[0] == number.to_string()
                        || source.text[row.span.clone()].starts_with('"')
                };
                (1..).zip(rows).all(is_label)
            };
        let shift = usize::from(has_row_names);
        let heading = |cell: usize| {
            header.and_then(|header| header.cells.get(cell.checked_sub(shift)?)).filter(|heading| !heading.is_empty())
        };
        let width = header.map_or(usual, |header| header.cells.len() + shift);
        let is_used = |cell: &usize| {
            heading(*cell).is_some()
                || (rows.iter().any(|row| row.cells.get(*cell).is_some_and(|cell| !cell.is_empty()))
                    && (header.is_none() || *cell > 0))
        };
        let used = (0..width).filter(is_used).collect_vec();

        // For a model of one column, remarks beside the numbers are no choice.
        let cells = |cell: usize| rows.iter().filter_map(move |row| row.cells.get(cell));
        let is_remark = |cell: &usize| {
            wanted.len() == 1 && used.len() > 1 && !cells(*cell).any(|cell| cell.contains(char::is_numeric))
        };
        let choices = used.iter().copied().filter(|cell| !is_remark(cell)).collect_vec();
        let is_row_number = |cell: usize| {
            used.len() > choices.len() && cells(cell).zip(1..).all(|(cell, number)| *cell == number.to_string())
        };
        let column = |(index, name): (usize, &&str)| {
            let by_number =
                name.parse::<usize>().ok().filter(|number| (1..=width).contains(number)).map(|number| number - 1);
            let by_place =
                (renamed.is_empty() && choices.len() == wanted.len() && (header.is_none() || wanted.len() == 1))
                    .then(|| choices[index])
                    .filter(|cell| !is_row_number(*cell));
            match (header.map(|header| header.headed(name)).unwrap_or_default().as_slice(), by_number.or(by_place)) {
                ([only], _) => Ok(only + shift),
                ([], Some(cell)) => Ok(cell),
                ([], None) => {
                    let present = if header.is_some() {
                        format!("its columns are {}", quoted(used.iter().filter_map(|cell| heading(*cell)).take(30)))
                    } else {
                        format!("it has {} columns and no header", used.len())
                    };
                    let how = format!(
                        "{present}; choose one with --column {}={}",
                        wanted[index],
                        if header.is_some() { "NAME" } else { "NUMBER" }
                    );
                    Err(at(header.unwrap_or(&rows[0])).error(format!("the file has no column `{name}`")).help(how))
                }
                _ => Err(at(header.unwrap_or(&rows[0]))
                    .error(format!("more than one column is headed `{name}`"))
                    .help(format!("choose one with --column {}=NUMBER", wanted[index]))),
            }
        };
        let columns: Vec<usize> = asked.iter().enumerate().map(column).try_collect()?;
        let above = &head[..first.saturating_sub(1)];
        if let Some(line) = above
            .iter()
            .find(|line| columns.iter().all(|column| line.cells.get(*column).is_some_and(|cell| is_number(cell))))
        {
            return Err(at(line)
                .error("this row looks like an observation, but stands above the header")
                .help("remove it, or move the header to the top"));
        } else if let (Some(title), Some(header), None) = (above.last(), header, named)
            && renamed.is_empty()
            && title.may_head(header, columns[0] - shift.min(columns[0]))
        {
            return Err(at(header)
                .error(
                    "this row is ambiguous: it may be a header under a title, or an observation that is not a number",
                )
                .help(format!(
                    "correct the value, or if it is the header, name the column with --column {}=NAME",
                    wanted[0]
                )));
        } else if !columns.iter().all_unique() {
            return Err(Error::new("two of the model's columns would be read from the same column of the file"));
        }
        match (header, named) {
            (None, _) if wanted.len() > 1 && renamed.is_empty() => {
                notes.push(format!("the file has no header, so its columns are read as {}", quoted(wanted)))
            }
            (Some(_), None) if renamed.is_empty() => notes.extend(
                heading(columns[0])
                    .map(|heading| format!("the column `{}` is read as `{}`", heading.escape_debug(), wanted[0])),
            ),
            _ => {}
        }
        notes.extend(
            (!above.is_empty()).then(|| format!("{} line(s) above the header are taken as a title", above.len())),
        );
        Ok(Self {
            start: rows[0].span.start,
            columns,
            width,
            least_width: usual.min(header.map_or(usual, |header| header.width() + shift)),
        })
    }
}
