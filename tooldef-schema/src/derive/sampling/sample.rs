//! The smallest value that a published schema is likely to accept.

use serde_json::{Value, json};

use crate::derive::Keywords;
use crate::walk;

/// A map key that reads as a string, a character or an integer.
pub(super) const ANY_KEY: &str = "1";

/// The formats in which a map's keys can have several spellings.
pub(super) const KEY_FORMATS: [&str; 6] = ["uuid", "date", "date-time", "ip", "uri", "decimal"];

/// Longer strings and arrays are not worth building.
const MAX_LENGTH: u64 = 256;

pub(super) fn sample(root: &Value, schema: &Value) -> Option<Value> {
    sample_within(root, schema, &[])
}

fn sample_within<'a>(root: &'a Value, schema: &'a Value, followed: &[&'a str]) -> Option<Value> {
    let inner = |schema| sample_within(root, schema, followed);
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    // An object's example may have optional fields, and those are for the caller to add.
    let given = schema["enum"]
        .get(0)
        .or(schema["examples"].get(0))
        .or(schema.get("const"));
    if let Some(given) = given
        && kind != Some("object")
    {
        return Some(given.clone());
    }
    if let Some(reference) = schema["$ref"].as_str() {
        if followed.contains(&reference) {
            return None;
        }
        let (_, target) = walk::resolve(root, reference)?;
        return sample_within(root, target, &[followed, &[reference]].concat());
    }
    let nullable = walk::items(&schema["type"]).any(|kind| kind == "null");
    let value = match kind {
        Some("object") => walk::items(&schema["required"])
            .filter_map(Value::as_str)
            .map(|name| Some((name.to_owned(), inner(&schema["properties"][name])?)))
            .collect::<Option<Keywords>>()
            .map(Value::Object),
        Some("array") => walk::items(&schema["prefixItems"])
            .chain(std::iter::repeat(&schema["items"]))
            .take(length(&schema["minItems"], 0))
            .map(inner)
            .collect(),
        Some("string") => match schema["format"].as_str().and_then(formatted) {
            Some(text) => Some(text.into()),
            None => Some(ANY_KEY.repeat(length(&schema["minLength"], 1)).into()),
        },
        Some("integer" | "number") => {
            let above = schema.get("minimum").filter(|min| min.as_f64() > Some(1.0));
            let below = schema.get("maximum").filter(|max| max.as_f64() < Some(1.0));
            Some(above.or(below).cloned().unwrap_or(json!(1)))
        }
        Some("boolean") => Some(true.into()),
        _ if schema.get("anyOf").is_some() => walk::items(&schema["anyOf"]).find_map(inner),
        _ => Some(Value::Null),
    };
    value.or(nullable.then_some(Value::Null))
}

fn length(minimum: &Value, default: u64) -> usize {
    minimum.as_u64().unwrap_or(default).min(MAX_LENGTH) as usize
}

pub(super) fn formatted(format: &str) -> Option<&'static str> {
    Some(match format {
        "date-time" => "2000-01-01T00:00:00Z",
        "date" => "2000-01-01",
        "duration" => "PT1S",
        "email" => "a@example.com",
        "decimal" => "1.50",
        "ipv4" => "192.0.2.1",
        "ip" | "ipv6" => "2001:db8::1",
        "uri" => "https://example.com/",
        "uuid" => "00000000-0000-4000-8000-000000000000",
        _ => return None,
    })
}
