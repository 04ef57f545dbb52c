//! Keeps the defaults of sensitive values out of the published schema.

use std::collections::BTreeSet;

use serde_json::Value;

use super::subschemas;
use crate::walk;

/// The annotation on a value that must never be quoted.
pub(super) const KEYWORD: &str = "x-sensitive";

/// The pointers of the subschemas whose default is a sensitive value, holds one or is part of one.
pub(super) fn secret_defaults(root: &Value) -> Vec<String> {
    let all = subschemas(root);
    let marked: Vec<_> = all
        .iter()
        .filter(|(_, schema)| schema[KEYWORD] == true)
        .collect();
    if marked.is_empty() {
        return Vec::new();
    }
    let sensitive: Vec<_> = marked
        .iter()
        .flat_map(|(pointer, schema)| extent(root, pointer, schema))
        .collect();
    let mut secret = Vec::new();
    for (pointer, schema) in &all {
        if schema.get("default").is_none() {
            continue;
        }
        let is_part = sensitive.iter().any(|outer| is_within(pointer, outer));
        let holds_one = extent(root, pointer, schema)
            .iter()
            .any(|outer| marked.iter().any(|(mark, _)| is_within(mark, outer)));
        if is_part || holds_one {
            secret.push(pointer.clone());
        }
    }
    secret
}

/// The pointers of what describes a value: its own subschema, and the definitions that it refers to.
fn extent(root: &Value, pointer: &str, schema: &Value) -> BTreeSet<String> {
    let mut pointers = walk::reachable(root, schema);
    pointers.insert(pointer.to_owned());
    pointers
}

fn is_within(inner: &str, outer: &str) -> bool {
    inner
        .strip_prefix(outer)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
