//! The schemas of answers, in the dialects that agent programs accept.

use galley_contract::{OrLog, one_line};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

/// The schema of an answer, self-contained and without the keywords that Claude Code refuses.
pub(crate) fn schema_of<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<A>()
        .to_value();
    each_schema(&mut schema, &|schema| {
        schema.retain(|keyword, _| !matches!(keyword.as_str(), "format" | "title" | "default"));
    });
    schema
}

/// `schema` as OpenAI's strict mode needs it: every property is required, and no other is allowed.
pub(crate) fn strict(mut schema: Value) -> Value {
    each_schema(&mut schema, &|schema| {
        if let Some(Value::Object(properties)) = schema.get("properties") {
            let names: Vec<String> = properties.keys().cloned().collect();
            schema.insert("required".into(), names.into());
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    schema
}

fn each_schema(schema: &mut Value, change: &dyn Fn(&mut serde_json::Map<String, Value>)) {
    let Value::Object(schema) = schema else {
        return;
    };
    change(schema);
    for (keyword, inner) in schema {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(named)) => named
                .values_mut()
                .for_each(|inner| each_schema(inner, change)),
            ("anyOf" | "oneOf", Value::Array(each)) => {
                each.iter_mut().for_each(|inner| each_schema(inner, change))
            }
            ("items", inner) => each_schema(inner, change),
            _ => {}
        }
    }
}

/// The first few ways in which `value` breaks `schema`, each with its place.
pub(super) fn faults(schema: &Value, value: &Value) -> Vec<String> {
    let Some(validator) = jsonschema::draft7::new(schema).or_log("build a validator") else {
        return Vec::new();
    };
    let faults = validator.iter_errors(value).take(5).map(|error| {
        let place = error.instance_path().to_string();
        // The validator's own wording lists only some of the choices.
        let is_enum = error.kind().keyword() == "enum";
        let fault = match schema.pointer(&error.schema_path().to_string()) {
            Some(choices) if is_enum => format!(
                "{} is not one of {choices}",
                one_line(&error.instance().to_string(), 80)
            ),
            _ => one_line(&error.to_string(), 200),
        };
        if place.is_empty() {
            fault
        } else {
            format!("at {place}, {fault}")
        }
    });
    faults.collect()
}
