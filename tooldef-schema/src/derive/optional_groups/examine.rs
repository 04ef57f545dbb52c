//! Finds which keys of one object serde reads only in the company of others.

use std::collections::BTreeMap;

use serde_json::Value;

use super::sample::{entries, sample};
use super::trial::{POISONS, Swallowed};
use crate::derive::Keywords;

/// For each key, the keys without which serde would drop it.
pub(super) type Needs = BTreeMap<String, Vec<String>>;

/// Decodes an argument around this object, and gives the swallowed errors unless it was refused.
type Decode<'a> = &'a dyn Fn(Keywords) -> Option<Vec<Swallowed>>;

/// What the object's keys need, and its `least` sample grown until each option in it is whole.
pub(super) fn examine(
    root: &Value,
    schema: &Value,
    least: Keywords,
    decode: Decode,
) -> (Option<Needs>, Keywords) {
    let fields = || entries(schema, "properties");
    let mut absent: Vec<_> = fields()
        .filter(|(key, field)| {
            !least.contains_key(*key) && field.get("default").is_none() && !is_nullable(field)
        })
        .collect();
    let (mut whole, mut supplied) = (least, Vec::new());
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
    let keys: Vec<_> = fields().map(|(key, _)| key).collect();
    (find_needs(&keys, &supplied, &whole, decode), whole)
}

fn find_needs(
    keys: &[&String],
    supplied: &[&String],
    whole: &Keywords,
    decode: Decode,
) -> Option<Needs> {
    let [first, second] = POISONS;
    let sound = decode(whole.clone())?;
    let mut needs = Needs::new();
    for &needed in supplied {
        let mut partial = whole.clone();
        partial.remove(needed);
        let spoilt = with(whole, needed, first.into());
        let (Some(without), Some(masking)) = (decode(partial), decode(spoilt.clone())) else {
            continue;
        };
        // Otherwise it was another object that missed a field of this name.
        if misses(&without, needed) <= misses(&sound, needed) {
            continue;
        }
        // Spoiling a field ends the decoding of its option, and so hides a fault in any other.
        let is_hidden = |key: &str| {
            let spoil = |object| {
                decode(with(object, key, second.into())).filter(|errors| !sound.starts_with(errors))
            };
            spoil(whole).is_some()
                && spoil(&spoilt).is_some_and(|errors| masking.starts_with(&errors))
        };
        for &key in keys.iter().filter(|key| **key != needed && is_hidden(key)) {
            needs.entry(key.clone()).or_default().push(needed.clone());
        }
    }
    Some(needs)
}

fn misses(errors: &[Swallowed], key: &str) -> usize {
    errors
        .iter()
        .filter(|error| matches!(error, Swallowed::Missing(name) if *name == key))
        .count()
}

pub(super) fn is_nullable(schema: &Value) -> bool {
    let listed = |keyword| schema[keyword].as_array().into_iter().flatten();
    schema["type"] == "null"
        || listed("type").any(|kind| kind == "null")
        || listed("anyOf").any(is_nullable)
}

pub(super) fn with(object: &Keywords, key: &str, value: Value) -> Keywords {
    let mut object = object.clone();
    object.insert(key.to_owned(), value);
    object
}
