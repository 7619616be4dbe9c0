//! The JSON Schemas of the tools' arguments.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// The keywords that every client can pass on to its model.
const KEYWORDS: [&str; 6] = [
    "description",
    "type",
    "properties",
    "required",
    "items",
    "enum",
];

/// The schema of `T`, with nothing behind a reference.
pub(crate) fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>();
    schema.to_value()
}

/// `schema` as a tool's input. The tool has a description of its own.
pub(crate) fn for_input(mut schema: Value) -> Map<String, Value> {
    simplify(&mut schema);
    let mut keywords = schema.as_object().cloned().unwrap_or_default();
    keywords.shift_remove("description");
    keywords.insert("additionalProperties".into(), false.into());
    keywords
}

/// Leaves each value one type, since an argument that is not wanted is left out and is not null.
fn simplify(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.retain(|keyword, _| KEYWORDS.contains(&keyword.as_str()));
    for (keyword, value) in keywords {
        match (keyword.as_str(), &mut *value) {
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("type", Value::Array(types)) => *value = types.first().cloned().unwrap_or_default(),
            ("items", items) => simplify(items),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(simplify),
            _ => {}
        }
    }
}
