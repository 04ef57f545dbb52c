//! Local `$ref`s: what they point to, and which of them lead back to themselves.

use std::collections::HashSet;

use serde_json::Value;

use super::describe;
use super::merge::names;
use crate::provider::json::Object;

pub(super) fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The JSON Pointer in a reference, and the schema there.
pub(super) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<(String, &'a Value)> {
    let mut pieces = reference.strip_prefix('#')?.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    let pointer = String::from_utf8(bytes).ok()?;
    root.pointer(&pointer).map(|target| (pointer, target))
}

/// Whether the schema at `start` can hold itself.
pub(super) fn is_recursive(root: &Value, start: &str) -> bool {
    let mut seen = HashSet::new();
    let mut pending: Vec<_> = root.pointer(start).into_iter().collect();
    while let Some(value) = pending.pop() {
        let reference = value["$ref"].as_str();
        if let Some((pointer, target)) = reference.and_then(|to| resolve(root, to)) {
            if pointer == start {
                return true;
            } else if seen.insert(pointer) {
                pending.push(target);
            }
        }
        pending.extend(value.as_array().into_iter().flatten());
        let members = value.as_object().into_iter().flatten();
        let applied = members.filter(|(key, _)| !matches!(key.as_str(), "$defs" | "definitions"));
        pending.extend(applied.map(|(_, value)| value));
    }
    false
}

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
    required.retain(|name| {
        let property = schema
            .get_mut("properties")
            .and_then(|all| all.get_mut(name));
        let Some(Value::Object(property)) = property.filter(|one| must_recur(one, recursive))
        else {
            return true;
        };
        describe::append(property, &["Required.".to_owned()]);
        false
    });
    if required.len() < before {
        schema.insert("required".into(), required.into());
    }
}

fn must_recur(schema: &Value, recursive: &HashSet<String>) -> bool {
    let listed = ["anyOf", "prefixItems"].map(|key| schema[key].as_array());
    schema["$ref"]
        .as_str()
        .is_some_and(|to| recursive.contains(to))
        || listed
            .into_iter()
            .flatten()
            .flatten()
            .any(|one| must_recur(one, recursive))
        || schema["minItems"].as_u64() > Some(0) && must_recur(&schema["items"], recursive)
}
