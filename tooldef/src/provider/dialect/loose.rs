//! The few changes for a provider that takes nearly all of JSON Schema.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tooldef_schema::walk;

use super::keywords::is_annotation;
use super::merge::{has_type, into_object};
use super::rewriter::MAX_DEPTH;
use super::{Dialect, describe};
use crate::drafts::{modernise_bounds, modernise_tuple};

/// How much inlining may add to a schema. Past it, the tokens cost more than inlining is worth.
const MAX_INLINED_BYTES: usize = 64 << 10;

/// `root` with each reference that does not recur written out, since many models are never shown
/// `$defs`. It is `None` if the schema would grow too large or too deep.
pub(super) fn inlined(
    mut root: Value,
    original: &Value,
    recursive: &BTreeSet<String>,
) -> Option<Value> {
    let mut room = MAX_INLINED_BYTES + original.to_string().len();
    let mut has_references = false;
    let mut pending = vec![(&mut root, 0)];
    while let Some((schema, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return None;
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let (pointer, target) = walk::resolve(original, reference)?;
            if !recursive.contains(&pointer) {
                room = room.checked_sub(target.to_string().len())?;
                inline(schema, target);
                pending.push((schema, depth + 1));
                continue;
            }
            has_references = true;
        }
        has_references |= schema.get("$dynamicRef").is_some();
        for child in walk::children_mut(schema) {
            if !child.is_definition() {
                pending.push((child.schema, depth + 1));
            }
        }
    }
    if !has_references && let Value::Object(keywords) = &mut root {
        keywords.retain(|keyword, _| keyword != "$defs" && keyword != "definitions");
    }
    Some(root)
}

/// Puts `target` in place of the reference to it.
fn inline(schema: &mut Value, target: &Value) {
    let mut beside = into_object(schema.take());
    beside.remove("$ref");
    let mut target = into_object(target.clone());
    // These name a schema, and a name may not stand twice.
    target.retain(|keyword, _| keyword != "$id" && keyword != "$anchor");
    if beside.keys().all(|key| is_annotation(key)) {
        target.extend(beside);
        *schema = target.into();
    } else {
        // Merged, a keyword such as `additionalProperties` would see the other's properties.
        match beside.entry("allOf").or_insert_with(|| json!([])) {
            Value::Array(all) => all.push(target.into()),
            other => *other = json!([target]),
        }
        *schema = beside.into();
    }
}

/// Changes the keywords for which the provider would refuse the whole request.
pub(super) fn respell(root: &mut Value, dialect: Dialect) {
    walk::for_each_mut(root, |schema| {
        let Value::Object(schema) = schema else {
            return;
        };
        modernise_tuple(schema);
        modernise_bounds(schema);
        let draft = schema.get("$schema").and_then(Value::as_str);
        if draft.is_some_and(|draft| !draft.contains("2020-12")) {
            schema.remove("$schema");
        }
        if dialect == Dialect::OpenAi {
            if has_type(schema, "array") {
                schema.entry("items").or_insert_with(|| json!({}));
            }
            let notes = describe::prune(schema, |keyword, value| match (keyword, value) {
                ("pattern", Value::String(pattern)) => !has_unicode_class(pattern),
                ("patternProperties", Value::Object(all)) => {
                    !all.keys().any(|pattern| has_unicode_class(pattern))
                }
                _ => true,
            });
            if notes
                .iter()
                .any(|note| note.contains("`patternProperties`"))
            {
                // Without the patterns, this would refuse the keys that they allowed.
                schema.remove("additionalProperties");
            }
            describe::append(schema, &notes);
        }
    });
}

fn has_unicode_class(pattern: &str) -> bool {
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        if character == '\\' && matches!(characters.next(), Some('p' | 'P')) {
            return true;
        }
    }
    false
}
