//! Data that a program hands over as named columns.

use std::borrow::Cow;
use std::fmt::Debug;

use itertools::Itertools;

use super::header::headed;
use super::number::{Decimal, Numbers, is_missing, plain_value};
use super::selection::Census;
use super::{Dataset, Origin, Request, missing, not_a_number};
use crate::error::{Error, Result, quoted};

/// A data frame. Only the columns that are needed are asked for.
pub trait Table: Debug + Send + Sync {
    /// The name of each column.
    fn headings(&self) -> Vec<String>;

    /// The cells of the column with this index.
    fn column(&self, index: usize) -> Result<Column<'_>>;
}

/// The cells of a column of a [`Table`].
#[derive(Clone, Debug)]
pub enum Column<'a> {
    /// NaN is a missing value.
    Numbers(Cow<'a, [f64]>),
    /// As in a data file with decimal points: numbers, `TRUE` and `FALSE`, labels, and empty or `NA` where missing.
    Texts(Vec<String>),
}

impl Table for Vec<(String, Vec<f64>)> {
    fn headings(&self) -> Vec<String> {
        self.iter().map(|(name, _)| name.clone()).collect()
    }

    fn column(&self, index: usize) -> Result<Column<'_>> {
        Ok(Column::Numbers(self[index].1[..].into()))
    }
}

impl Column<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Texts(texts) => texts.len(),
        }
    }

    /// NaN if it is missing, and the text if that is no number.
    fn number(&self, row: usize) -> Result<f64, &str> {
        match self {
            Self::Numbers(numbers) => Ok(numbers[row]),
            Self::Texts(texts) if is_missing(texts[row].trim()) => Ok(f64::NAN),
            Self::Texts(texts) => plain_value(texts[row].trim()).ok_or(&texts[row]),
        }
    }

    fn into_texts(self) -> Vec<String> {
        match self {
            Self::Numbers(numbers) => numbers.iter().map(f64::to_string).collect(),
            Self::Texts(texts) => texts,
        }
    }
}

/// The column that is headed or numbered `name`, if there is one.
fn find(headings: &[String], name: &str) -> Result<Option<usize>> {
    let by_number = || name.parse::<usize>().ok()?.checked_sub(1).filter(|index| *index < headings.len());
    match headed(headings, name)[..] {
        [] => Ok(by_number()),
        [only] => Ok(Some(only)),
        _ => Err(Error::new(format!("the data have more than one column `{name}`")).help("rename all but one")),
    }
}

fn require(headings: &[String], name: &str) -> Result<usize> {
    find(headings, name)?.ok_or_else(|| {
        let help =
            format!("their columns are {}; --column renames one for the model", quoted(headings.iter().take(30)));
        Error::new(format!("the data have no column `{name}`")).help(help)
    })
}

/// Each column of the model that is read, with its index in the table.
fn layout<'a>(headings: &[String], request: &Request<'a>, notes: &mut Vec<String>) -> Result<Vec<(&'a str, usize)>> {
    request.check_renamed()?;
    if let ([heading], [name], []) = (headings, request.wanted, request.renamed)
        && headed(headings, name).is_empty()
    {
        notes.push(format!("the column `{}` is read as `{name}`", heading.escape_debug()));
        return Ok(vec![(name, 0)]);
    }
    let mut layout = Vec::new();
    for name in request.wanted.iter().chain(request.optional) {
        match request.other_name(name) {
            None if !request.wanted.contains(name) => layout.extend(find(headings, name)?.map(|index| (*name, index))),
            other => layout.push((*name, require(headings, other.unwrap_or(name))?)),
        }
    }
    match layout.iter().map(|(_, index)| index).duplicates().next() {
        Some(index) => Err(Error::new(format!("two of the model's columns would be read from `{}`", headings[*index]))),
        None => Ok(layout),
    }
}

impl Dataset {
    pub fn of_table(table: &dyn Table, request: &Request) -> Result<Self> {
        let (Request { wanted, selection, .. }, headings, mut notes) = (request, table.headings(), Vec::new());
        let (names, indices): (Vec<_>, Vec<_>) = layout(&headings, request, &mut notes)?.into_iter().unzip();
        let columns: Vec<Column> = indices.into_iter().map(|index| table.column(index)).try_collect()?;
        let label = |name: &str| table.column(require(&headings, name)?);
        let labels: Vec<Column> = selection.columns().into_iter().map(label).try_collect()?;
        let all = columns.iter().chain(&labels).map(Column::len).all_equal_value().ok().filter(|n| *n > 0);
        let all = all.ok_or_else(|| Error::new("the columns are empty, or of different lengths"))?;

        let mut census = Census { all, ..Census::default() };
        let cells = labels.into_iter().map(Column::into_texts).collect_vec();
        let chosen = selection.chosen(&cells, &Numbers::new(Some(Decimal::Point), true), &mut census)?;
        let (mut rows, mut values) = (Vec::with_capacity(all), Vec::with_capacity(all * columns.len()));
        for row in (0..all).filter(|row| chosen.get(*row) != Some(&false)) {
            census.chosen += 1;
            match columns[..wanted.len()].iter().position(|column| column.number(row).is_ok_and(f64::is_nan)) {
                None => rows.push(row),
                Some(_) if selection.drop_missing => continue,
                Some(column) => return Err(Origin::Columns.locate(missing(wanted[column]), row)),
            }
            for (name, column) in names.iter().zip(&columns) {
                values.push(column.number(row).map_err(|cell| Origin::Columns.locate(not_a_number(name, cell), row))?);
            }
        }
        notes.extend(selection.notes(&Census { kept: rows.len(), ..census })?);
        let names = names.iter().map(ToString::to_string).collect();
        Ok(Self { names, values, notes, origin: Origin::Columns, places: rows })
    }
}
