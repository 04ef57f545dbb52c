//! Keeps the defaults of sensitive values out of the published schema.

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
    // A value is described by its own subschema and by the definitions that it refers to.
    let extent = |(pointer, schema): &(String, &Value)| {
        let mut pointers = walk::reachable(root, schema);
        pointers.insert(pointer.clone());
        pointers
    };
    let sensitive: Vec<_> = marked.iter().copied().flat_map(extent).collect();
    let holds_mark = |outer: &String| marked.iter().any(|(mark, _)| is_within(mark, outer));
    let is_secret = |subschema: &&(String, &Value)| {
        sensitive.iter().any(|outer| is_within(&subschema.0, outer))
            || extent(subschema).iter().any(holds_mark)
    };
    all.iter()
        .filter(|(_, schema)| schema.get("default").is_some())
        .filter(is_secret)
        .map(|(pointer, _)| pointer.clone())
        .collect()
}

fn is_within(inner: &str, outer: &str) -> bool {
    let rest = inner.strip_prefix(outer);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
