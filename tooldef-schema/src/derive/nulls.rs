//! Finds the fields where null means "clear", and so differs from leaving the field out.
//!
//! The usual one is `#[serde(default, deserialize_with = "double_option")]`, to which schemars
//! gives the schema of a plain `Option`. Decoding a sample shows the difference, except where serde
//! buffers the object first, as it does under `flatten` and in tagged and untagged enums. There we
//! go by the signs of a patch, and would rather see one too many: a field that is wrongly taken for
//! clearable costs its tool a provider's strict mode, but one that is missed loses a user's data.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use serde_json::Value;

use super::sampling::Findings;
use super::{
    Parameter, defaults, entries, is_required, output_schema, property_pointer, subschemas,
};
use crate::walk;

/// Removes `"default": null` from each clearable field, since it says that the two are the same.
/// Returns the pointers of those fields.
pub(super) fn correct_clearable(
    root: &mut Value,
    parameters: &[Parameter],
    findings: &Findings,
) -> Vec<String> {
    let skipped = LazyCell::new(|| skipped_when_serialised(parameters));
    let mut clearable = Vec::new();
    for (object, schema) in subschemas(root) {
        for (key, field) in optional_nullable_fields(schema) {
            let pointer = property_pointer(&object, key);
            let is_clearable = match (field.get("default"), findings.is_wrapped.get(&pointer)) {
                (Some(default), _) if !default.is_null() => true,
                (_, Some(&is_wrapped)) => is_wrapped,
                (Some(_), None) => true,
                // Every field of a flattened `Option` looks skipped. Only its echo can show that
                // such a field is a plain `Option`.
                (None, None) if findings.echoes_alike.get(&pointer) == Some(&true) => false,
                (None, None) => skipped.contains(key),
            };
            if is_clearable {
                clearable.push((pointer, field["default"].is_null()));
            }
        }
    }
    for (pointer, _) in clearable.iter().filter(|(_, is_null)| *is_null) {
        defaults::remove(root, pointer);
    }
    clearable.into_iter().map(|(pointer, _)| pointer).collect()
}

/// The properties of an object that may be null and may be left out.
pub(super) fn optional_nullable_fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    entries(object, "properties").filter(move |(key, field)| {
        !is_required(object, key)
            && (is_nullable(field) || field.get("default") == Some(&Value::Null))
    })
}

pub(super) fn is_nullable(schema: &Value) -> bool {
    walk::type_names(&schema["type"]).any(|kind| kind == "null")
        || walk::items(&schema["anyOf"]).any(is_nullable)
}

/// The names of the nullable fields with `skip_serializing_if`, whose default schemars leaves out.
fn skipped_when_serialised(parameters: &[Parameter]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for parameter in parameters {
        walk::for_each_mut(&mut output_schema(parameter.describe), |schema| {
            names.extend(optional_nullable_fields(schema).map(|(key, _)| key.clone()));
        });
    }
    names
}
