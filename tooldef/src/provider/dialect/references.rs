//! The references that stay in a rewritten schema.

use std::collections::HashSet;

use serde_json::Value;

use super::describe;
use super::merge::names;
use crate::provider::json::{Object, items};

/// A name for the schema at `pointer` that needs no escaping.
pub(super) fn name(pointer: &str) -> String {
    let last = pointer.rsplit('/').next().unwrap_or_default();
    match last.replace(|c: char| !c.is_ascii_alphanumeric(), "_") {
        name if name.is_empty() => "Arguments".to_owned(),
        name => name,
    }
}

/// Gemini takes a cycle only through an optional property or an array that may be empty.
pub(super) fn loosen_cycles(schema: &mut Object, recursive: &HashSet<String>) {
    let mut required: Vec<_> = names(schema.get("required")).map(str::to_owned).collect();
    let before = required.len();
    let Some(properties) = schema.get_mut("properties") else {
        return;
    };
    required.retain(|name| {
        if must_recur(&properties[name], recursive)
            && let Some(Value::Object(property)) = properties.get_mut(name)
        {
            describe::append(property, &["Required.".to_owned()]);
            return false;
        }
        true
    });
    if required.len() < before {
        schema.insert("required".into(), required.into());
    }
}

fn must_recur(schema: &Value, recursive: &HashSet<String>) -> bool {
    let reference = schema["$ref"].as_str();
    let mut listed = items(&schema["anyOf"]).chain(items(&schema["prefixItems"]));
    reference.is_some_and(|to| recursive.contains(to))
        || listed.any(|one| must_recur(one, recursive))
        || schema["minItems"].as_u64() > Some(0) && must_recur(&schema["items"], recursive)
}
