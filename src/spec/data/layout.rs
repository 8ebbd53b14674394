//! Chooses the columns of a data file that the model needs.

use std::sync::Arc;

use itertools::Itertools;

use super::header::Head;
use super::number::{is_number, resembles_number};
use super::rows::Line;
use super::{Request, UNREADABLE, not_utf8};
use crate::error::{Error, Result, Source, quoted};

pub struct Layout {
    /// Where the first observation starts.
    pub start: usize,
    /// The columns that are read, and the cell of each.
    pub names: Vec<String>,
    pub columns: Vec<usize>,
    /// The cell of each column by which rows are chosen.
    pub labels: Vec<usize>,
    /// The most and the fewest cells that a row may have.
    pub width: usize,
    pub least_width: usize,
    pub is_one_column: bool,
}

impl Layout {
    pub fn find(lines: &[Line], request: &Request, source: &Arc<Source>, notes: &mut Vec<String>) -> Result<Self> {
        let Request { wanted, optional, renamed, selection, .. } = *request;
        request.check_renamed()?;
        let other_name = |name: &str| request.other_name(name);
        let asked = wanted.iter().map(|name| other_name(name).unwrap_or(name)).collect_vec();
        let head = Head::find(lines, &asked).ok_or_else(|| no_data(lines, source))?;
        let table = Table::new(head, source);
        let is_guessed = renamed.is_empty() && !table.head.is_named;
        let label = |name: &str| table.column(name, None, "--where COLUMN=VALUE".into());
        let labels: Vec<usize> = selection.columns().into_iter().map(label).try_collect()?;
        let by_place = if is_guessed { table.by_place(wanted.len(), &labels) } else { Vec::new() };
        let is_offered = |name: &&&str| {
            other_name(name).is_some() || table.head.header.is_some_and(|header| !header.headed(name).is_empty())
        };
        let names = wanted.iter().chain(optional.iter().filter(is_offered)).collect_vec();
        let column = |(own, name): (usize, &&&str)| {
            table.column(other_name(name).unwrap_or(name), by_place.get(own), format!("--column {name}=COLUMN"))
        };
        let columns: Vec<usize> = names.iter().enumerate().map(column).try_collect()?;
        table.check_title(&columns[..wanted.len()], is_guessed.then_some(wanted[0]))?;
        if !columns.iter().all_unique() {
            return Err(Error::new("two of the model's columns would be read from the same column of the file"));
        }
        let Head { title, header, rows, .. } = table.head;
        if is_guessed && header.is_none() && wanted.len() > 1 {
            notes.push(format!("the file has no header, so its columns are read as {}", quoted(wanted)));
        } else if is_guessed && let Some(heading) = table.heading(columns[0]) {
            notes.push(format!("the column `{}` is read as `{}`", heading.escape_debug(), wanted[0]));
        }
        notes.extend(
            (!title.is_empty()).then(|| format!("{} line(s) above the header are taken as a title", title.len())),
        );
        Ok(Self {
            start: rows[0].span.start,
            names: names.iter().map(ToString::to_string).collect(),
            columns,
            labels,
            width: table.width(),
            is_one_column: table.used().len() == 1,
            least_width: header.map_or(table.usual, |header| table.usual.min(header.width() + table.shift)),
        })
    }
}

fn no_data(lines: &[Line], source: &Arc<Source>) -> Error {
    let is_garbled = |cell: &String| cell.contains(UNREADABLE) && resembles_number(cell);
    match lines.iter().find(|line| line.cells.iter().any(is_garbled)) {
        Some(line) => not_utf8("its numbers").at(&line.place(source)),
        None => Error::new(format!("{} has no data: no row of numbers was found", source.name)),
    }
}

/// The columns that a file offers.
struct Table<'a> {
    head: Head<'a>,
    source: &'a Arc<Source>,
    /// The commonest number of cells in a row.
    usual: usize,
    /// 1 where the rows begin with R's row names, which have no heading.
    shift: usize,
}

impl<'a> Table<'a> {
    fn new(head: Head<'a>, source: &'a Arc<Source>) -> Self {
        let widths = head.rows.iter().map(|row| row.cells.len()).counts();
        let usual = widths.into_iter().max_by_key(|(width, count)| (*count, *width)).map_or(0, |(width, _)| width);
        let is_label = |(number, row): (usize, &Line)| {
            !is_number(&row.cells[0])
                || row.cells[0] == number.to_string()
                || source.text[row.span.clone()].starts_with('"')
        };
        let has_row_names = head.header.is_some_and(|header| header.cells.len() + 1 == usual)
            && head.rows.iter().all(|row| row.width() == usual)
            && (1..).zip(head.rows).all(is_label);
        Self { head, source, usual, shift: usize::from(has_row_names) }
    }

    fn error(&self, line: &Line, message: impl Into<String>) -> Error {
        line.place(self.source).error(message)
    }

    fn width(&self) -> usize {
        self.head.header.map_or(self.usual, |header| header.cells.len() + self.shift)
    }

    fn heading(&self, column: usize) -> Option<&String> {
        self.head.header?.cells.get(column.checked_sub(self.shift)?).filter(|heading| !heading.is_empty())
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &String> {
        self.head.rows.iter().filter_map(move |row| row.cells.get(column))
    }

    /// The columns that hold anything but row names.
    fn used(&self) -> Vec<usize> {
        let is_used = |column: &usize| {
            self.heading(*column).is_some()
                || (self.cells(*column).any(|cell| !cell.is_empty()) && (self.head.header.is_none() || *column > 0))
        };
        (0..self.width()).filter(is_used).collect()
    }

    /// The columns in their order, if they can stand for `count` columns of the model whatever their names. Else none.
    fn by_place(&self, count: usize, labels: &[usize]) -> Vec<usize> {
        let used = self.used().into_iter().filter(|column| !labels.contains(column)).collect_vec();
        // For a model of one column, remarks beside the numbers are no choice.
        let is_remark = |column: &usize| {
            count == 1 && used.len() > 1 && !self.cells(*column).any(|cell| cell.contains(char::is_numeric))
        };
        let choices = used.iter().copied().filter(|column| !is_remark(column)).collect_vec();
        let is_row_number = |column: &usize| {
            used.len() + labels.len() > choices.len()
                && self.cells(*column).zip(1..).all(|(cell, number)| *cell == number.to_string())
        };
        let fits = choices.len() == count && (self.head.header.is_none() || count == 1);
        if fits && !choices.iter().any(is_row_number) { choices } else { Vec::new() }
    }

    /// The column that is headed or numbered `name`, or else the one in its place. `usage` is the flag that names a COLUMN.
    fn column(&self, name: &str, by_place: Option<&usize>, usage: String) -> Result<usize> {
        let Head { header, rows, .. } = self.head;
        let choose = |by: &str| format!("choose one with {}", usage.replace("COLUMN", by));
        let top = header.unwrap_or(&rows[0]);
        let by_number =
            name.parse::<usize>().ok().filter(|number| (1..=self.width()).contains(number)).map(|number| number - 1);
        let headed = header.map(|header| header.headed(name)).unwrap_or_default();
        match (headed.as_slice(), by_number.or(by_place.copied())) {
            ([only], _) => Ok(only + self.shift),
            ([], Some(column)) => Ok(column),
            ([], None) if top.garbles(name) => {
                Err(not_utf8(&format!("the heading `{name}`")).at(&top.place(self.source)))
            }
            ([], None) => {
                let used = self.used();
                let (present, by) = if header.is_some() {
                    let headings = used.iter().filter_map(|column| self.heading(*column));
                    (format!("its columns are {}", quoted(headings.take(30))), "NAME")
                } else {
                    (format!("it has {} columns and no header", used.len()), "NUMBER")
                };
                Err(self
                    .error(top, format!("the file has no column `{name}`"))
                    .help(format!("{present}; {}", choose(by))))
            }
            _ => Err(self.error(top, format!("more than one column is headed `{name}`")).help(choose("NUMBER"))),
        }
    }

    /// Refuses a title that may hide an observation. `guessed` is the model's column, if no heading has its name.
    fn check_title(&self, columns: &[usize], guessed: Option<&str>) -> Result<()> {
        let is_observation =
            |line: &&Line| columns.iter().all(|column| line.cells.get(*column).is_some_and(|cell| is_number(cell)));
        let last_title = self.head.title.iter().rfind(|line| line.width() > 0);
        if let Some(line) = self.head.title.iter().find(is_observation) {
            Err(self
                .error(line, "this row looks like an observation, but stands above the header")
                .help("remove it, or move the header to the top"))
        } else if let (Some(title), Some(header), Some(wanted)) = (last_title, self.head.header, guessed)
            && title.may_head(header, columns[0].saturating_sub(self.shift), &self.source.text)
        {
            let message =
                "this row is ambiguous: it may be a header under a title, or an observation that is not a number";
            Err(self.error(header, message).help(format!(
                "correct the value, or if it is the header, name the column with --column {wanted}=NAME"
            )))
        } else {
            Ok(())
        }
    }
}
