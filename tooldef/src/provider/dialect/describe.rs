//! Puts into words the constraints that a provider would drop.

use serde_json::Value;

use crate::provider::json::Object;

/// The keyword as a sentence, unless it constrains nothing.
pub(super) fn keyword(keyword: &str, value: &Value) -> Option<String> {
    let plural = if value == 1 { "" } else { "s" };
    let text = value.as_str().unwrap_or_default();
    Some(match keyword {
        "minLength" | "minItems" | "minProperties" if value == 0 => return None,
        "additionalProperties" | "unevaluatedProperties" if value.is_boolean() => return None,
        "minimum" => format!("At least {value}."),
        "maximum" => format!("At most {value}."),
        "exclusiveMinimum" if value.is_number() => format!("More than {value}."),
        "exclusiveMaximum" if value.is_number() => format!("Less than {value}."),
        "multipleOf" => format!("A multiple of {value}."),
        "minLength" => format!("At least {value} character{plural}."),
        "maxLength" => format!("At most {value} character{plural}."),
        "minItems" => format!("At least {value} item{plural}."),
        "maxItems" => format!("At most {value} item{plural}."),
        "minProperties" => format!("At least {value} key{plural}."),
        "maxProperties" => format!("At most {value} key{plural}."),
        "uniqueItems" if value == true => "No item may be repeated.".to_owned(),
        "pattern" => format!("Must match the pattern `{text}`."),
        "format" => format!("Format: {text}."),
        "contentEncoding" => format!("Encoding: {text}."),
        "contentMediaType" => format!("Media type: {text}."),
        "default" if !value.is_null() => format!("Default: {value}."),
        "examples" => format!("Examples: {value}."),
        "deprecated" if value == true => "Deprecated.".to_owned(),
        "enum" => format!("One of {value}."),
        "prefixItems" => format!("The items, in order, must fit {value}."),
        "items" if value.as_object().is_some_and(Object::is_empty) => return None,
        "items" if value == false => "No further items.".to_owned(),
        "items" => format!("Further items must fit {value}."),
        "propertyNames" => format!("Each key must fit {value}."),
        "additionalProperties" | "unevaluatedProperties" => {
            format!("The value under any other key must fit {value}.")
        }
        "not" => format!("Must not fit {value}."),
        "anyOf" => format!("Must fit at least one of {value}."),
        "oneOf" => format!("Must fit exactly one of {value}."),
        "allOf" => format!("Must also fit {value}."),
        "if" | "then" | "else" | "contains" | "minContains" | "maxContains" | "dependencies"
        | "dependentRequired" | "dependentSchemas" | "patternProperties" | "unevaluatedItems"
        | "const" => format!("Schema rule `{keyword}`: {value}."),
        _ => return None,
    })
}

/// Removes the keywords that `keeps` rejects, and returns them in words.
pub(super) fn prune(schema: &mut Object, keeps: impl Fn(&str, &Value) -> bool) -> Vec<String> {
    let mut dropped = Vec::new();
    schema.retain(|key, value| {
        let is_kept = keeps(key, value);
        if !is_kept {
            // Lower bounds read better before upper ones, and `then` before `else`.
            let rank = match key.as_str() {
                lower if lower.starts_with("min") || lower == "exclusiveMinimum" => 0,
                "default" | "examples" | "else" => 2,
                _ => 1,
            };
            dropped.extend(keyword(key, value).map(|note| (rank, note)));
        }
        is_kept
    });
    dropped.sort_by_key(|(rank, _)| *rank);
    dropped.into_iter().map(|(_, note)| note).collect()
}

pub(super) fn append(schema: &mut Object, notes: &[String]) {
    if !notes.is_empty() {
        let own = schema.get("description").and_then(Value::as_str);
        let description = joined(own.unwrap_or_default(), notes);
        schema.insert("description".into(), description.into());
    }
}

pub(super) fn joined(description: &str, notes: &[String]) -> String {
    let notes = notes.join(" ");
    let gap = match description {
        _ if description.is_empty() || notes.is_empty() => "",
        _ if description.ends_with('.') && !description.contains('\n') => " ",
        _ => "\n",
    };
    format!("{description}{gap}{notes}")
}
