//! Checks a document against a structural schema as the API server does, unknown fields included.

use regex::Regex;
use serde_json::{Map, Value};

use crate::Invalid;

/// The server treats a field that is null as absent.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub(crate) fn check(schema: &Value, document: &Value) -> Vec<Invalid> {
    let mut faults = Vec::new();
    visit(schema, document, "", &mut faults);
    faults
}

fn visit(schema: &Value, value: &Value, path: &str, faults: &mut Vec<Invalid>) {
    if let Some(cause) = fault(schema, value) {
        let field = if path.is_empty() {
            "the document"
        } else {
            path
        };
        return faults.push(Invalid::new(field, cause));
    }
    match value {
        Value::Object(fields) if schema["type"] == "object" => {
            visit_fields(schema, fields, path, faults)
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                visit(&schema["items"], item, &format!("{path}[{index}]"), faults);
            }
        }
        _ => {}
    }
}

fn visit_fields(
    schema: &Value,
    fields: &Map<String, Value>,
    path: &str,
    faults: &mut Vec<Invalid>,
) {
    let path_of = |name: &str| format!("{path}{}{name}", if path.is_empty() { "" } else { "." });
    for (name, field) in fields {
        match schema["properties"]
            .get(name)
            .or(schema.get("additionalProperties"))
        {
            Some(schema) => visit(schema, field, &path_of(name), faults),
            None => faults.push(Invalid::new(path_of(name), "is not a known field")),
        }
    }
    let required = schema["required"].as_array().into_iter().flatten();
    for name in required.filter_map(Value::as_str) {
        if !fields.contains_key(name) {
            faults.push(Invalid::new(path_of(name), "is required"));
        }
    }
}

/// What is wrong with the value itself, its members aside.
fn fault(schema: &Value, value: &Value) -> Option<String> {
    let (fits, wanted) = match schema["type"].as_str()? {
        "object" => (value.is_object(), "a mapping"),
        "array" => (value.is_array(), "a list"),
        "string" => (value.is_string(), "a string"),
        "boolean" => (value.is_boolean(), "true or false"),
        "integer" => (value.is_i64(), "a whole number"),
        _ => (value.is_number(), "a number"),
    };
    if !fits {
        return Some(format!("must be {wanted}"));
    }
    let (size, least, most, unit) = match value {
        Value::Object(fields) => (
            fields.len() as f64,
            "minProperties",
            "maxProperties",
            " entries",
        ),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " items"),
        Value::String(text) => (
            text.chars().count() as f64,
            "minLength",
            "maxLength",
            " characters",
        ),
        _ => (value.as_f64()?, "minimum", "maximum", ""),
    };
    if let Some(least) = schema[least].as_f64().filter(|least| size < *least) {
        return Some(format!("must be at least {least}{unit}"));
    }
    if let Some(most) = schema[most].as_f64().filter(|most| size > *most) {
        return Some(format!("must be at most {most}{unit}"));
    }
    if let Some(allowed) = schema["enum"]
        .as_array()
        .filter(|allowed| !allowed.contains(value))
    {
        let allowed: Vec<_> = allowed.iter().filter_map(Value::as_str).collect();
        return Some(format!("{value} is not one of {}", allowed.join(", ")));
    }
    let pattern = Regex::new(schema["pattern"].as_str()?).ok()?;
    (!pattern.is_match(value.as_str()?)).then(|| format!("{value} does not match {pattern}"))
}
