//! Requires a flattened `Option` to be whole or absent.
//!
//! schemars publishes the fields of a flattened `Option<Struct>` as unrelated optional properties.
//! If only some of them are sent, serde reads the option as `None` and drops them. Neither says
//! which fields belong together. But serde builds an error before it ignores it, so decoding a few
//! samples with an error type that keeps a log shows which keys are dropped without which others.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::sample::sample;
use super::trial::{IgnoredError, POISONS};
use super::with;
use crate::derive::nulls::is_nullable;
use crate::derive::{Keywords, entries};

/// For each key, the keys without which serde would drop it.
pub(in crate::derive) type Dependencies = BTreeMap<String, Vec<String>>;

/// Decodes an argument around this object, and gives the ignored errors unless it was refused.
type Decode<'a> = &'a dyn Fn(Keywords) -> Option<Vec<IgnoredError>>;

/// Finds the dependencies between an object's keys. It starts from a `minimal` sample, and also
/// returns that sample with the fields added that make each flattened option in it whole.
pub(super) fn examine(
    root: &Value,
    schema: &Value,
    minimal: Keywords,
    decode: Decode,
) -> (Option<Dependencies>, Keywords) {
    let mut absent: Vec<_> = entries(schema, "properties")
        .filter(|(key, field)| {
            !minimal.contains_key(*key) && field.get("default").is_none() && !is_nullable(field)
        })
        .collect();
    let mut whole = minimal;
    let mut supplied = Vec::new();
    // Supply the fields that serde misses, one by one, until it misses none.
    while !absent.is_empty()
        && let Some(errors) = decode(whole.clone())
        && let Some(next) = absent.iter().position(|(key, _)| misses(&errors, key) > 0)
    {
        let (key, field) = absent.remove(next);
        whole.insert(key.clone(), sample(root, field).unwrap_or_default());
        supplied.push(key);
    }
    if supplied.is_empty() {
        return (None, whole);
    }
    let keys: Vec<_> = entries(schema, "properties").map(|(key, _)| key).collect();
    (find_dependencies(&keys, &supplied, &whole, decode), whole)
}

fn find_dependencies(
    keys: &[&String],
    supplied: &[&String],
    whole: &Keywords,
    decode: Decode,
) -> Option<Dependencies> {
    let [first, second] = POISONS;
    let baseline = decode(whole.clone())?;
    let mut dependencies = Dependencies::new();
    for &needed in supplied {
        let mut partial = whole.clone();
        partial.remove(needed);
        let poisoned = with(whole, needed, first.into());
        let (Some(without), Some(masking)) = (decode(partial), decode(poisoned.clone())) else {
            continue;
        };
        // Otherwise it was another object that missed a field of this name.
        if misses(&without, needed) <= misses(&baseline, needed) {
            continue;
        }
        // A bad value in `needed` ends the decoding of its option. So a key belongs to the same
        // option if a bad value in it draws an error alone, but none when `needed` is bad too.
        for &key in keys.iter().filter(|key| **key != needed) {
            if let Some(alone) = decode(with(whole, key, second.into()))
                && !baseline.starts_with(&alone)
                && let Some(both) = decode(with(&poisoned, key, second.into()))
                && !baseline.starts_with(&both)
                && masking.starts_with(&both)
            {
                dependencies
                    .entry(key.clone())
                    .or_default()
                    .push(needed.clone());
            }
        }
    }
    Some(dependencies)
}

fn misses(errors: &[IgnoredError], key: &str) -> usize {
    errors
        .iter()
        .filter(|error| matches!(error, IgnoredError::Missing(name) if *name == key))
        .count()
}

/// Writes the dependencies that were found into the schema of each object.
pub(in crate::derive) fn require_whole_groups(
    root: &mut Value,
    groups: Vec<(String, Dependencies)>,
) {
    for (pointer, dependencies) in groups {
        if let Some(object) = root.pointer_mut(&pointer) {
            require(object, dependencies);
        }
    }
}

fn require(object: &mut Value, dependencies: Dependencies) {
    for (key, needed) in dependencies {
        let field = &mut object["properties"][&key];
        // The default holds only when the group is there.
        if let Value::Object(field) = field {
            field.remove("default");
        }
        if is_nullable(field) {
            // A null says no more than leaving the key out, so it does not ask for the rest.
            let is_null = json!({"properties": {&key: {"type": "null"}}});
            object["dependentSchemas"][&key] = json!({"if": is_null, "else": {"required": needed}});
        } else {
            object["dependentRequired"][&key] = needed.into();
        }
    }
}
