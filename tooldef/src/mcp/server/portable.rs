//! Leaves out of an output schema what a client would judge differently than we do.
//!
//! The official TypeScript client checks each result with Ajv, and throws it away if it does not
//! fit, although the tool has run. It also gives up the whole list for one schema that Ajv cannot
//! compile.

use serde_json::{Map, Value, json};
use tooldef_schema::{ResultSchema, has_broken_output_schema, walk, with_exponents};

use crate::ToolDefinition;

/// Compiling a pattern recurses, and a gateway's patterns are another server's.
const MAX_PATTERN_BYTES: usize = 512;

/// A schema that takes every value that `schema`, the output schema of `tool`, takes.
pub(super) fn output_schema(tool: &ToolDefinition, schema: &Value) -> Value {
    let mut portable = with_exponents(schema);
    let mut was_loosened = false;
    let mut has_negation = false;
    walk::for_each_mut(&mut portable, |schema| {
        if let Value::Object(keywords) = schema {
            // Ajv enforces formats, so that `format: uri` refuses the good URL `/?filter[size]=9`.
            keywords.remove("format");
            was_loosened |= loosen(keywords);
            has_negation |= negates(keywords);
        }
    });
    // A fault that loosening has not removed, such as a reference to nothing, would trip Ajv too.
    if has_broken_output_schema(tool) && !ResultSchema::new(portable.clone()).compiles() {
        return match schema["type"].as_str() {
            Some("object") => json!({"type": "object"}),
            _ => json!({}),
        };
    }
    if !was_loosened {
        return portable;
    }
    if has_negation {
        return match schema.get("type") {
            Some(kind) => json!({ "type": kind }),
            None => json!({}),
        };
    }
    // Two alternatives may now take the same value.
    walk::for_each_mut(&mut portable, |schema| {
        if let Value::Object(keywords) = schema
            && let Some(alternatives) = keywords.remove("oneOf")
        {
            keywords.entry("anyOf").or_insert(alternatives);
        }
    });
    portable
}

/// Removes the constraints that Ajv cannot compile or gets wrong, and says whether there were any.
fn loosen(keywords: &mut Map<String, Value>) -> bool {
    let before = keywords.len();
    if let Some(Value::String(pattern)) = keywords.get("pattern")
        && !compiles_in_javascript(pattern)
    {
        keywords.remove("pattern");
    }
    if let Some(Value::Object(patterns)) = keywords.get("patternProperties")
        && !patterns
            .keys()
            .all(|pattern| compiles_in_javascript(pattern))
    {
        keywords.remove("patternProperties");
        keywords.remove("additionalProperties");
    }
    // Ajv divides in binary, and finds that 19.99 is no multiple of 0.01.
    if keywords.get("multipleOf").is_some_and(Value::is_f64) {
        keywords.remove("multipleOf");
    }
    // JavaScript rounds two neighbouring integers past 2^53 to one.
    if let Some(items) = keywords.get("items")
        && items["type"] == "integer"
    {
        keywords.remove("uniqueItems");
    }
    // The client reads draft 7, where `items` covers the positions of `prefixItems` too.
    if keywords.contains_key("prefixItems") {
        keywords.remove("items");
    }
    keywords.len() < before
}

/// Whether a looser subschema could make this schema refuse more, or break its reference.
fn negates(keywords: &Map<String, Value>) -> bool {
    const NEGATING: [&str; 5] = [
        "not",
        "if",
        "maxContains",
        "unevaluatedItems",
        "unevaluatedProperties",
    ];
    if let Some(Value::String(reference)) = keywords.get("$ref")
        && reference.matches('/').count() > 2
    {
        return true;
    }
    NEGATING.iter().any(|&name| keywords.contains_key(name))
}

/// Ajv compiles with the flag `u`, under which even a needless `\-` is an error.
fn compiles_in_javascript(pattern: &str) -> bool {
    // Groups such as `(?i:…)` are too new for Node 22.
    let has_modifiers = ["(?i", "(?m", "(?s", "(?-"]
        .iter()
        .any(|start| pattern.contains(start));
    pattern.len() <= MAX_PATTERN_BYTES
        && !has_modifiers
        && regress::Regex::with_flags(pattern, "u").is_ok()
}
