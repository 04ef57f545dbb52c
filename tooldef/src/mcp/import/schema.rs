//! Mends schemas that their own servers accept, and that a strict validator refuses to compile.
//! The server still checks each call, so it is safe to leave a constraint out.

use serde_json::{Map, Value, json};
use tooldef_schema::{CompiledSchema, InputSchema, walk};

use crate::drafts::{modernise_bounds, modernise_tuple};

/// How OpenAPI 3.0 and Swagger 2 allow null.
const NULLABLE: [&str; 2] = ["nullable", "x-nullable"];

/// Spells out `nullable`. Apart from that, a schema that compiles is left exactly as it is.
pub(super) fn mend(schema: &mut Value) {
    // The arguments are an object, whatever the root says.
    if let Some(root) = schema.as_object_mut() {
        root.retain(|keyword, _| !NULLABLE.contains(&keyword.as_str()));
    }
    walk::for_each_mut(schema, spell_out_nullable);
    if compiles(schema.clone()) {
        return;
    }
    let dialect = schema["$schema"].as_str().unwrap_or_default();
    let keeps_tuples = ["draft-06", "draft-07", "2019-09"]
        .iter()
        .any(|name| dialect.contains(name));
    // Any other dialect is read as 2020-12, which is the protocol's default.
    if !keeps_tuples && let Some(root) = schema.as_object_mut() {
        root.remove("$schema");
    }
    walk::for_each_mut(schema, |schema| {
        let Some(keywords) = schema.as_object_mut() else {
            return;
        };
        // Serialisers write a field that is not set as null.
        keywords.retain(|name, value| !value.is_null() || name == "default" || name == "const");
        move_required_flags(keywords);
        modernise_bounds(keywords);
        if !keeps_tuples {
            modernise_tuple(keywords);
        }
        drop_foreign_patterns(keywords);
    });
}

/// JSON Schema ignores `nullable`, so the dispatcher would take a null that clears a value for an
/// omitted argument, and drop it.
fn spell_out_nullable(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    let mut is_nullable = false;
    for keyword in NULLABLE {
        is_nullable |= keywords.remove(keyword) == Some(Value::Bool(true));
    }
    if !is_nullable {
        return;
    }
    let may_refuse_null = ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"];
    if may_refuse_null
        .iter()
        .any(|keyword| keywords.contains_key(*keyword))
    {
        let mut outer = Map::new();
        for keyword in ["title", "description", "default"] {
            outer.extend(keywords.remove_entry(keyword));
        }
        outer.insert("anyOf".into(), json!([schema.take(), {"type": "null"}]));
        *schema = outer.into();
        return;
    }
    if let Some(kind @ Value::String(_)) = keywords.get_mut("type") {
        *kind = json!([kind.take()]);
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(Value::Array(listed)) = keywords.get_mut(keyword)
            && !listed.contains(&null)
        {
            listed.push(null);
        }
    }
}

fn compiles(schema: Value) -> bool {
    CompiledSchema::compile(InputSchema::given(schema)).is_ok()
}

/// Draft 3 has `required: true` on the property itself.
fn move_required_flags(keywords: &mut Map<String, Value>) {
    let mut names = Vec::new();
    if let Some(Value::Object(properties)) = keywords.get("properties") {
        for (name, property) in properties {
            if property["required"] == true {
                names.push(name.clone());
            }
        }
    }
    if let Some(Value::Array(listed)) = keywords.remove("required") {
        names.extend(listed.iter().filter_map(Value::as_str).map(str::to_owned));
    }
    names.sort();
    names.dedup();
    if !names.is_empty() {
        keywords.insert("required".into(), names.into());
    }
}

/// Servers publish patterns in the syntax of Python, Go or Java.
fn drop_foreign_patterns(keywords: &mut Map<String, Value>) {
    if let Some(Value::String(pattern)) = keywords.get("pattern")
        && is_foreign(pattern)
    {
        keywords.remove("pattern");
    }
    if let Some(Value::Object(patterns)) = keywords.get("patternProperties")
        && patterns.keys().any(|pattern| is_foreign(pattern))
    {
        keywords.remove("patternProperties");
        // The properties that the patterns matched must not be refused as additional ones.
        keywords.remove("additionalProperties");
        keywords.remove("unevaluatedProperties");
    }
}

fn is_foreign(pattern: &str) -> bool {
    !compiles(json!({ "pattern": pattern }))
}
