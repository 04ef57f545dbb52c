//! Restores the bounds that schemars drops inside a recursive type.
//!
//! It ignores a field's `range`, `length` or `regex` if the field's type is a reference. With every
//! type inlined it keeps them, but unrolls a recursive type along each path. So the schema with
//! references is the one that is used, and the bounds are copied into it from the unrolled one.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::walk;

/// The most definitions that may be written out in unrolling one type.
const MAX_UNROLLED: usize = 4096;

/// The most newtypes that are followed around one type.
const MAX_WRAPPERS: usize = 16;

const BOUNDS: [&str; 7] = [
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "pattern",
];

/// Whether unrolling is cheap. For types that all hold each other, it takes factorial time.
pub(super) fn can_unroll(document: &Value, root: &Value) -> bool {
    let mut pending = vec![(root, Vec::new())];
    for _ in 0..MAX_UNROLLED {
        let Some((schema, path)) = pending.pop() else {
            return true;
        };
        for (pointer, target) in walk::targets(document, schema) {
            if !path.contains(&pointer) {
                pending.push((target, [&path[..], &[pointer]].concat()));
            }
        }
    }
    false
}

/// Copies the bounds of `unrolled` into the definitions that `root` refers to.
pub(super) fn restore_bounds(document: &mut Value, root: &Value, unrolled: &Value) {
    let mut found = Vec::new();
    let mut followed = BTreeSet::new();
    let mut pending = vec![(None, root, unrolled)];
    while let Some((pointer, schema, unrolled)) = pending.pop() {
        // An `Option` of a reference is a union, and inlined it is a list of types.
        let is_option = schema["anyOf"][1]["type"] == "null" && unrolled.get("anyOf").is_none();
        let referrer = if is_option {
            &schema["anyOf"][0]
        } else {
            schema
        };
        let reference = referrer["$ref"].as_str();
        if let Some((place, target)) = reference.and_then(|to| walk::resolve(document, to))
            && unrolled.get("$ref").is_none()
        {
            if let Some(pointer) = &pointer {
                let suffix = if is_option { "/anyOf/0" } else { "" };
                let bounds = added_bounds(document, target, unrolled);
                found.push((format!("{pointer}{suffix}"), bounds));
            }
            if followed.insert(place.clone()) {
                pending.push((Some(place), target, unrolled));
            }
        }
        for child in walk::children(schema) {
            if let Some(twin) = unrolled.pointer(&child.pointer("")) {
                let pointer = pointer.as_ref().map(|parent| child.pointer(parent));
                pending.push((pointer, child.schema, twin));
            }
        }
    }
    for (pointer, bounds) in found {
        if let Some(Value::Object(schema)) = document.pointer_mut(&pointer) {
            schema.extend(bounds);
        }
    }
}

/// The bounds that `unrolled` has beyond those of the definition that it was inlined from.
fn added_bounds(document: &Value, target: &Value, unrolled: &Value) -> super::Keywords {
    let mut added = super::Keywords::new();
    // A newtype of a newtype is a reference to a reference, and may go round in a circle.
    let chain = std::iter::successors(Some(target), |schema| {
        Some(walk::resolve(document, schema["$ref"].as_str()?)?.1)
    });
    let chain: Vec<_> = chain.take(MAX_WRAPPERS).collect();
    for keyword in BOUNDS {
        if let Some(bound) = unrolled.get(keyword)
            && chain
                .iter()
                .all(|schema| schema.get(keyword) != Some(bound))
        {
            added.insert(keyword.into(), bound.clone());
        }
    }
    // `inner(…)` bounds the items of a newtype that holds a list.
    let items = chain.iter().find_map(|schema| schema.get("items"));
    if let (Some(items @ Value::Object(own)), Some(twin)) = (items, unrolled.get("items")) {
        let bounds = added_bounds(document, items, twin);
        if !bounds.is_empty() {
            let mut bounded = own.clone();
            bounded.extend(bounds);
            added.insert("items".into(), bounded.into());
        }
    }
    added
}
