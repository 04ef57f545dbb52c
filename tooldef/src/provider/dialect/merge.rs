//! Joins schemas that apply to the same value.

use serde_json::{Value, json};

use super::describe;
use crate::provider::json::{Object, items, set};

/// `true` and anything unreadable take every value, and `false` takes none.
pub(super) fn into_object(schema: Value) -> Object {
    match schema {
        Value::Object(schema) => schema,
        Value::Bool(false) => Object::from_iter([("not".to_owned(), json!({}))]),
        _ => Object::new(),
    }
}

pub(super) fn into_list(value: Option<Value>) -> Vec<Value> {
    match value {
        Some(Value::Array(list)) => list,
        _ => Vec::new(),
    }
}

pub(super) fn names(list: Option<&Value>) -> impl Iterator<Item = &str> {
    list.into_iter().flat_map(items).filter_map(Value::as_str)
}

pub(super) fn has_type(schema: &Object, name: &str) -> bool {
    schema.get("type").is_some_and(|types| lists(types, name))
}

/// Whether the value of a `type`, which is one name or a list, has `name`.
fn lists(types: &Value, name: &str) -> bool {
    types == name || items(types).any(|one| one == name)
}

/// Adds `other` to `schema`, and returns the keywords of `other` that have no place left in it.
pub(super) fn merge(schema: &mut Object, other: Object) -> Object {
    let mut left = Object::new();
    for (key, theirs) in other {
        let Some(ours) = schema.get_mut(&key) else {
            schema.insert(key, theirs);
            continue;
        };
        match (key.as_str(), ours, theirs) {
            (_, ours, theirs) if *ours == theirs => {}
            ("title" | "default" | "examples" | "$schema" | "$id" | "$comment", ..) => {}
            ("$defs" | "definitions", ..) => {}
            ("description", Value::String(ours), Value::String(theirs)) => {
                *ours = describe::joined(ours, &[theirs]);
            }
            ("required", Value::Array(ours), Value::Array(theirs)) => {
                ours.extend(theirs);
                ours.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
                ours.dedup();
            }
            ("properties", Value::Object(ours), Value::Object(theirs)) => {
                for (name, theirs) in theirs {
                    let ours = ours.entry(name).or_insert_with(|| theirs.clone());
                    if *ours != theirs {
                        both(ours, theirs);
                    }
                }
            }
            ("type", ours, theirs) if covers(ours, &theirs) => *ours = theirs,
            ("type", ours, theirs) if covers(&theirs, ours) => {}
            (_, _, theirs) => {
                left.insert(key, theirs);
            }
        }
    }
    left
}

fn both(ours: &mut Value, theirs: Value) {
    match ours.get_mut("allOf").and_then(Value::as_array_mut) {
        Some(all) => all.push(theirs),
        None => {
            let all = vec![ours.take(), theirs];
            set(ours, "allOf", all);
        }
    }
}

/// Whether the `type` called `wide` takes all that the one called `narrow` does.
fn covers(wide: &Value, narrow: &Value) -> bool {
    let mut narrow = narrow.as_str().into_iter().chain(names(Some(narrow)));
    narrow.all(|name| lists(wide, name) || name == "integer" && lists(wide, "number"))
}
