//! The published JSON Schemas, and the one output that is not a report.

use schemars::{JsonSchema, SchemaGenerator, schema_for};
use serde::Serialize;
use serde_json::json;

use crate::report::{Report, SCHEMA};
use crate::spec::Spec;
use crate::spec::builtin::builtins;

/// A built-in derivation.
#[derive(Serialize, JsonSchema)]
struct Listed {
    /// The name that opens it.
    name: &'static str,
    /// Its title.
    title: String,
}

/// The built-ins, as `list --json` writes them.
pub fn builtins_to_json() -> String {
    let all: Vec<Listed> = builtins().map(|builtin| Listed { name: builtin.name, title: builtin.title() }).collect();
    format!("{:#}\n", json!({ "schema": SCHEMA, "version": env!("CARGO_PKG_VERSION"), "builtins": all }))
}

/// The JSON Schema of every command's output.
pub fn report_schema() -> String {
    let mut generator = SchemaGenerator::default();
    let listed = generator.subschema_for::<Listed>();
    let mut schema = json!(generator.into_root_schema_for::<Report>());
    schema["properties"]["builtins"] =
        json!({ "description": "In `list`, in place of a report's keys.", "type": "array", "items": listed });
    let of_report = std::mem::replace(&mut schema["required"], json!(["schema", "version"]));
    schema["anyOf"] = json!([{ "required": of_report }, { "required": ["builtins"] }]);
    format!("{schema:#}\n")
}

/// The JSON Schema of a derivation file.
pub fn derivation_schema() -> String {
    format!("{:#}\n", json!(schema_for!(Spec)))
}
