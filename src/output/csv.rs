//! The results as CSV.

use serde_json::Value;

use crate::report::Report;

const ALWAYS: [&str; 7] = ["quantity", "candidate", "theta", "n", "level", "value", "error"];
const IF_USED: [&str; 8] = ["derived", "verdict", "could_hide", "route", "parameter", "name", "solution", "reason"];

impl Report {
    /// The results, a row each.
    pub fn to_csv(&self) -> String {
        let rows: Vec<Value> = self.results.iter().map(|row| serde_json::json!(row)).collect();
        let keys: Vec<&str> = ALWAYS
            .into_iter()
            .chain(IF_USED.into_iter().filter(|key| rows.iter().any(|row| !row[key].is_null())))
            .collect();
        let cell = |value: &Value| match value {
            Value::Null => String::new(),
            // A spreadsheet would run such a name as a formula.
            Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        };
        let mut writer = ::csv::Writer::from_writer(Vec::new());
        let written = writer
            .write_record(&keys)
            .and_then(|()| rows.iter().try_for_each(|row| writer.write_record(keys.iter().map(|key| cell(&row[key])))));
        written
            .ok()
            .and_then(|()| String::from_utf8(writer.into_inner().ok()?).ok())
            .expect("text is written to memory")
    }
}
