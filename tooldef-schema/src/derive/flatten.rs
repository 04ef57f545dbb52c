//! Makes the fields of each `#[arg(flatten)]` parameter arguments of the tool.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::alternatives::{Alternatives, Branch, is_annotation};
use super::{Keywords, Parameter, entries, names_of, sensitive};
use crate::walk;

/// The keywords that describe an object's members.
const MEMBERS: [&str; 3] = ["properties", "patternProperties", "additionalProperties"];

/// Replaces the property of each flattened parameter with the properties of its type.
pub(super) fn lift_fields(mut root: Value, parameters: &[Parameter]) -> Result<Value, String> {
    let flattened: Vec<_> = parameters
        .iter()
        .filter(|parameter| parameter.is_flattened)
        .collect();
    if flattened.is_empty() {
        return Ok(root);
    }
    let definitions = take(&mut root, "$defs");
    let mut schemas = Vec::new();
    for parameter in &flattened {
        schemas.push(take(&mut root["properties"], parameter.name).unwrap_or_default());
    }

    let mut names = field_names(std::slice::from_ref(&root));
    let mut factors = vec![vec![Branch::from(root)]];
    for (parameter, schema) in flattened.iter().zip(schemas) {
        let objects = objects(schema);
        if !objects.iter().all(has_fields) {
            return Err(parameter.error(
                "has `flatten`, which only a struct with named fields, or an enum of such, can have",
            ));
        }
        if flattened.len() > 1 && objects.iter().any(is_open) {
            return Err(parameter.error("takes any key, so no other argument can have `flatten`"));
        }
        for name in field_names(&objects) {
            if !names.insert(name.clone()) {
                let clash = format!("has a field `{name}`, which is already an argument");
                return Err(parameter.error(clash));
            }
        }
        factors.push(objects.into_iter().map(Branch::from).collect());
    }

    let mut root = union(Alternatives::product(factors, false));
    if let Some(definitions) = definitions {
        root["$defs"] = definitions;
    }
    Ok(root)
}

/// The names of a flattened type's fields. `None` if it takes any key.
pub(super) fn own_fields(schema: &Value) -> Option<BTreeSet<String>> {
    let objects = objects(schema.clone());
    (!objects.iter().any(is_open)).then(|| field_names(&objects))
}

fn take(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.remove(key)
}

/// A struct's schema, or those of an enum's variants. The type's own annotations are dropped, since
/// they would describe all the arguments, but its fields inherit a sensitive mark.
fn objects(mut schema: Value) -> Vec<Value> {
    let is_sensitive = schema[sensitive::KEYWORD] == true;
    if let Value::Object(keywords) = &mut schema {
        keywords.retain(|keyword, _| !is_annotation(keyword));
    }
    let mut objects = match &schema["anyOf"] {
        Value::Array(variants) if schema.get("type").is_none() => variants.clone(),
        _ => vec![schema],
    };
    for object in &mut objects {
        if take(object, sensitive::KEYWORD) == Some(true.into()) || is_sensitive {
            for child in walk::children_mut(object) {
                if child.schema.is_object() && MEMBERS.contains(&child.keyword) {
                    child.schema[sensitive::KEYWORD] = true.into();
                }
            }
        }
    }
    objects
}

/// An object that is closed with `unevaluatedProperties` has too many variants to be merged.
fn has_fields(object: &Value) -> bool {
    object["type"] == "object"
        && object.get("properties").is_some()
        && object.get("unevaluatedProperties").is_none()
}

fn is_open(object: &Value) -> bool {
    object["additionalProperties"] != false || object.get("patternProperties").is_some()
}

fn field_names(objects: &[Value]) -> BTreeSet<String> {
    objects.iter().flat_map(names_of).collect()
}

/// The root schema. If it has several forms, what they share is also listed at the top, where
/// idempotency keys and most clients look for the arguments.
fn union(branches: Vec<Branch>) -> Value {
    let mut forms: Vec<Value> = branches
        .into_iter()
        .map(|branch| branch.keywords.into())
        .collect();
    if forms.len() == 1 {
        return forms.remove(0);
    }
    let mut shared = Keywords::new();
    for (name, schema) in entries(forms.first().unwrap_or_default(), "properties") {
        if forms.iter().all(|form| form["properties"][name] == *schema) {
            shared.insert(name.clone(), schema.clone());
        }
    }
    json!({"type": "object", "properties": shared, "anyOf": forms})
}
