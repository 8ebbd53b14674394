//! The results by columns: as CSV, and for data frames.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use crate::report::{Record, Report};

const ALWAYS: [&str; 7] = ["quantity", "candidate", "theta", "n", "level", "value", "error"];
const IF_USED: [&str; 8] = ["derived", "verdict", "could_hide", "route", "parameter", "name", "solution", "reason"];

impl Report {
    /// The results, a row each, with a column for each coordinate of the point.
    pub fn to_csv(&self) -> String {
        // A point of one parameter that is itself the interest says no more than `theta`.
        let is_named = |row: &Record| row.parameter.is_some() || row.point.len() > 1;
        let columns = columns(
            &self.results,
            &ALWAYS,
            &IF_USED,
            !self.inputs.sweep.is_empty() || self.results.iter().any(is_named),
        );
        let cell = |value: &Value| match value {
            Value::Null => String::new(),
            // A spreadsheet would run such a name as a formula.
            Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        };
        let mut writer = ::csv::Writer::from_writer(Vec::new());
        let written = writer.write_record(columns.keys()).and_then(|()| {
            (0..self.results.len()).try_for_each(|row| writer.write_record(columns.values().map(|own| cell(&own[row]))))
        });
        written
            .ok()
            .and_then(|()| String::from_utf8(writer.into_inner().ok()?).ok())
            .expect("text is written to memory")
    }

    /// For data frames: a JSON object in which `results`, `candidates` and `comparisons` each hold their columns by name.
    pub fn to_columns(&self) -> String {
        let lists = json!({
            "results": columns(&self.results, &ALWAYS, &IF_USED, true),
            "candidates": columns(&self.candidates, &["candidate", "matching", "reason"], &["parameter"], true),
            "comparisons": columns(&self.comparisons, &["candidate", "quantity", "verdict", "reason"], &["parameter"], true),
        });
        lists.to_string()
    }
}

fn columns(
    rows: &[impl Serialize],
    always: &[&str],
    if_used: &[&str],
    has_point: bool,
) -> IndexMap<String, Vec<Value>> {
    let rows = rows.iter().map(|row| json!(row)).collect_vec();
    let keys = always.iter().chain(if_used.iter().filter(|key| rows.iter().any(|row| !row[key].is_null())));
    let mut columns: IndexMap<_, _> =
        keys.map(|key| (key.to_string(), rows.iter().map(|row| row[key].clone()).collect())).collect();
    let points = rows.iter().filter_map(|row| row["point"].as_object()).filter(|_| has_point);
    for name in points.flat_map(|point| point.keys()).unique() {
        let heading = if columns.contains_key(name) { format!("point.{name}") } else { name.clone() };
        columns.insert(heading, rows.iter().map(|row| row["point"][name].clone()).collect());
    }
    columns
}
