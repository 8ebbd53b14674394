//! Data that a program hands over as named columns, where NaN is a missing value.

use itertools::Itertools;

use super::number::{Decimal, Numbers};
use super::selection::Census;
use super::{Dataset, Origin, Request, missing};
use crate::error::{Error, Result, suggestion};

impl Dataset {
    pub fn of_columns(given: &[(String, Vec<f64>)], request: &Request) -> Result<Self> {
        let find = |name: &&str| {
            given.iter().find(|(own, _)| own == name).map(|(_, values)| values).ok_or_else(|| {
                Error::new(format!("the data have no column `{name}`"))
                    .help(suggestion(name, given.iter().map(|(own, _)| own.as_str())))
            })
        };
        let Request { wanted, optional, selection, .. } = request;
        let names = wanted.iter().chain(optional.iter().filter(|name| find(name).is_ok())).collect_vec();
        let columns: Vec<&Vec<f64>> = names.iter().copied().map(find).try_collect()?;
        let labels: Vec<&Vec<f64>> = selection.columns().iter().map(find).try_collect()?;
        let all = columns.iter().chain(&labels).map(|column| column.len()).all_equal_value().ok().filter(|n| *n > 0);
        let all = all.ok_or_else(|| Error::new("the columns are empty, or of different lengths"))?;

        let mut census = Census { all, ..Census::default() };
        let cells = labels.iter().map(|column| column.iter().map(f64::to_string).collect()).collect_vec();
        let chosen = selection.chosen(&cells, &Numbers::new(Some(Decimal::Point), true), &mut census)?;
        let mut rows = Vec::new();
        for row in (0..all).filter(|row| chosen.get(*row) != Some(&false)) {
            census.chosen += 1;
            match columns[..wanted.len()].iter().position(|column| column[row].is_nan()) {
                None => rows.push(row),
                Some(_) if selection.drop_missing => {}
                Some(column) => return Err(Origin::Columns.locate(missing(wanted[column]), row)),
            }
        }
        census.kept = rows.len();
        Ok(Self {
            names: names.iter().map(ToString::to_string).collect(),
            values: itertools::iproduct!(&rows, &columns).map(|(row, column)| column[*row]).collect(),
            notes: selection.notes(&census)?,
            origin: Origin::Columns,
            places: rows,
        })
    }
}
