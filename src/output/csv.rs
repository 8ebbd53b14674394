//! The results as CSV.

use itertools::Itertools;
use serde_json::Value;

use crate::report::Report;

const ALWAYS: [&str; 7] = ["quantity", "candidate", "theta", "n", "level", "value", "error"];
const IF_USED: [&str; 8] = ["derived", "verdict", "could_hide", "route", "parameter", "name", "solution", "reason"];

impl Report {
    /// The results, a row each, with a column for each coordinate of the point.
    pub fn to_csv(&self) -> String {
        let rows: Vec<Value> = self.results.iter().map(|row| serde_json::json!(row)).collect();
        let keys: Vec<&str> = ALWAYS
            .into_iter()
            .chain(IF_USED.into_iter().filter(|key| rows.iter().any(|row| !row[key].is_null())))
            .collect();
        // A point of one parameter that is itself the interest says no more than `theta`.
        let named = self.results.iter().filter(|row| row.parameter.is_some() || row.point.len() > 1);
        let coordinates = named.flat_map(|row| row.point.keys()).unique().collect_vec();
        let heading =
            |name: &&String| if keys.contains(&name.as_str()) { format!("point.{name}") } else { name.to_string() };
        let header = keys.iter().map(|key| key.to_string()).chain(coordinates.iter().map(heading));
        let cell = |value: &Value| match value {
            Value::Null => String::new(),
            // A spreadsheet would run such a name as a formula.
            Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        };
        let cells = |row: &Value| {
            let point = coordinates.iter().map(|name| &row["point"][name]);
            keys.iter().map(|key| &row[key]).chain(point).map(cell).collect_vec()
        };
        let mut writer = ::csv::Writer::from_writer(Vec::new());
        let written =
            writer.write_record(header).and_then(|()| rows.iter().try_for_each(|row| writer.write_record(cells(row))));
        written
            .ok()
            .and_then(|()| String::from_utf8(writer.into_inner().ok()?).ok())
            .expect("text is written to memory")
    }
}
