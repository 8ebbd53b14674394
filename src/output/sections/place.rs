//! The columns that say which interest and which point a row is about.

use itertools::Itertools;

use super::cells::text;
use crate::format::significant;
use crate::report::{Coordinates, Record, Report};

pub struct Places<'a> {
    report: &'a Report,
    /// Whether the interest's true value says where a row is: it is the one parameter, or each is studied at one point.
    is_plain: bool,
}

impl Report {
    pub(super) fn places(&self) -> Places<'_> {
        let has_one_point = self.results.iter().map(|row| &row.point).all_equal();
        let is_plain = self.inputs.interests.is_empty()
            && self.inputs.sweep.is_empty()
            && (self.inputs.at.len() < 2 || has_one_point);
        Places { report: self, is_plain }
    }
}

impl Places<'_> {
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// The swept constants, and then the parameters.
    pub fn parameters(&self) -> Vec<&str> {
        self.swept().chain(self.report.inputs.at.keys().map(String::as_str)).collect()
    }

    pub fn swept(&self) -> impl Iterator<Item = &str> {
        self.report.inputs.sweep.keys().map(String::as_str)
    }

    /// The values of the `swept` names.
    pub fn combination(&self, point: &Coordinates) -> Vec<String> {
        self.swept().map(|name| text(point.get(name))).collect()
    }

    /// The values of the `parameters`.
    pub fn point(&self, row: &Record) -> Vec<String> {
        let value = |name: &str| row.point.get(name).copied().or(row.theta.filter(|_| self.is_plain));
        self.parameters().into_iter().map(|name| text(value(name))).collect()
    }

    pub fn headings(&self) -> Vec<&str> {
        [vec!["interest", "candidate"], self.parameters()].concat()
    }

    /// For the `headings`.
    pub fn labels(&self, row: &Record) -> Vec<String> {
        [vec![text(row.parameter.as_ref()), text(row.candidate.as_ref())], self.point(row)].concat()
    }

    /// The interest's true value, unless the point shows it.
    pub fn truth(&self, row: &Record) -> String {
        let is_shown = row.parameter.as_ref().is_none_or(|name| row.point.contains_key(name));
        text(row.theta.filter(|_| !is_shown).map(|value| significant(value, 6)))
    }

    /// By interest, and then by candidate.
    pub fn order(&self, interest: &Option<String>, candidate: Option<&String>) -> (Option<usize>, Option<usize>) {
        let inputs = &self.report.inputs;
        (
            interest.as_ref().and_then(|name| inputs.interests.get_index_of(name)),
            inputs.candidates.iter().position(|name| Some(name) == candidate),
        )
    }

    pub fn sorted<'a>(&self, rows: impl Iterator<Item = &'a Record>) -> std::vec::IntoIter<&'a Record> {
        rows.sorted_by_cached_key(|row| self.order(&row.parameter, row.candidate.as_ref()))
    }
}
