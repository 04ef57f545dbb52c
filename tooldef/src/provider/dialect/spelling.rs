//! Spells keywords in the way that most providers know.

use serde_json::{Value, json};

use super::describe;
use crate::drafts::{modernise_bounds, modernise_tuple};
use crate::provider::json::{Object, items};

/// Returns in words what has no other spelling.
pub(super) fn simplify(schema: &mut Object) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(only) = schema.remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if let Some(branches) = schema.remove("oneOf") {
        if schema.contains_key("anyOf") || is_rule(&branches) {
            notes.extend(describe::keyword("oneOf", &branches));
        } else {
            schema.insert("anyOf".into(), branches);
        }
    }
    if schema.get("anyOf").is_some_and(is_rule) {
        notes.extend(describe::prune(schema, |key, _| key != "anyOf"));
    }
    modernise_tuple(schema);
    modernise_bounds(schema);
    if schema.get("items").is_some_and(|items| items == true) {
        schema.insert("items".into(), json!({}));
    }
    if !schema.contains_key("type")
        && let Some(implied) = implied_type(schema)
    {
        schema.insert("type".into(), implied);
    }
    notes
}

/// Whether a union only constrains a value that is declared beside it, as `required` lists do.
fn is_rule(branches: &Value) -> bool {
    let shapes = [
        "type",
        "properties",
        "items",
        "enum",
        "const",
        "$ref",
        "anyOf",
        "oneOf",
        "allOf",
    ];
    items(branches).all(|branch| shapes.iter().all(|key| branch.get(key).is_none()))
}

fn implied_type(schema: &Object) -> Option<Value> {
    if schema.contains_key("properties") {
        return Some("object".into());
    } else if schema.contains_key("items") || schema.contains_key("prefixItems") {
        return Some("array".into());
    }
    let mut types: Vec<_> = items(schema.get("enum")?).map(type_of).collect();
    types.sort_unstable();
    types.dedup();
    match types[..] {
        [] => None,
        [only] => Some(only.into()),
        _ => Some(types.into()),
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
