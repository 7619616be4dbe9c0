//! The JSON Schemas under `schemas/`.

use galley_contract::{ExecutorAnswer, Verdict};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::{DaemonConfig, Environment, Format, Quality, Task};

/// Each schema's file name and content.
pub fn schemas() -> Vec<(&'static str, String)> {
    let schemas = [
        ("task.schema.json", for_editors(Task::guide())),
        ("quality.schema.json", for_editors(Quality::guide())),
        ("environment.schema.json", for_editors(Environment::guide())),
        ("daemon.schema.json", for_editors(DaemonConfig::guide())),
        ("claude-result.schema.json", guide::<ExecutorAnswer>()),
        ("supervisor-verdict.schema.json", guide::<Verdict>()),
    ];
    schemas
        .into_iter()
        .map(|(name, schema)| (name, format!("{schema:#}\n")))
        .collect()
}

/// A type's schema with nothing behind a reference, in the draft that most editors know.
pub(crate) fn guide<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings
        .with_transform(RecursiveTransform(unwrap_description))
        .into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

/// Joins the lines of a doc comment, which an editor wraps for itself.
fn unwrap_description(schema: &mut Schema) {
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// Says in standard keywords what the reader's own keywords allow.
fn for_editors(guide: &Value) -> Value {
    let Some(mut schema) = guide.as_object().cloned() else {
        return guide.clone();
    };
    schema.retain(|keyword, _| {
        !keyword.starts_with("x-") && !matches!(keyword.as_str(), "default" | "format")
    });
    for keyword in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(keyword) {
            *inner = for_editors(inner);
        }
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut() {
            *property = for_editors(property);
        }
        for (alias, name) in guide["x-aliases"].as_object().into_iter().flatten() {
            let same = name.as_str().and_then(|name| properties.get(name)).cloned();
            properties.extend(same.map(|same| (alias.clone(), same)));
        }
        let ignored = guide["x-ignored"].as_array().into_iter().flatten();
        for name in ignored.filter_map(Value::as_str) {
            properties.insert(
                name.into(),
                json!({"description": "Accepted, and has no effect.", "doNotSuggest": true}),
            );
        }
        schema.insert("patternProperties".into(), json!({"^(x-|\\$schema$)": {}}));
        schema.insert("additionalProperties".into(), false.into());
    }
    if let Some(own) = guide["type"].as_str().or(guide["type"][0].as_str()) {
        let takes_text =
            |schema: &Value| schema["x-shorthand"].is_string() || schema["type"] == "string";
        let mut types = vec![own];
        if own == "object" && takes_text(guide) || own == "array" && takes_text(&guide["items"]) {
            types.push("string");
        } else if guide["x-kind"] == "task-id" {
            types.push("integer");
        }
        if guide["x-kind"] == "argv" {
            schema.insert(
                "items".into(),
                json!({"type": ["string", "number", "boolean"]}),
            );
        }
        if guide["x-kind"] == "variables" {
            schema.insert(
                "additionalProperties".into(),
                json!({"type": ["string", "number", "boolean"]}),
            );
        }
        if guide["required"].is_null() {
            types.push("null");
        }
        schema.insert("type".into(), types.into());
    }
    schema.into()
}
