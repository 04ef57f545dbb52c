//! Splits what a schema takes into cases, each of one type and with no choice left in it.
//!
//! A case may take in more values than the schema does, but together they never take fewer. So what
//! holds for every case holds for the schema.

use std::cmp::Ordering;
use std::{ptr, slice};

use serde_json::Value;

use super::schema::{list, members, target};

/// The most combinations of variants that are followed at one place.
const MAX_COMBINATIONS: usize = 65_536;

/// The types of JSON Schema other than `null`, which has only one value. As the type of a case,
/// `number` means one that is no integer.
const OPEN_TYPES: [&str; 6] = ["boolean", "integer", "number", "string", "array", "object"];

pub(super) struct Case<'a> {
    /// The subschemas that all hold.
    pub(super) parts: Vec<&'a Value>,
    pub(super) type_name: &'static str,
    /// The one value of this case, if it has only one.
    pub(super) value: Option<&'a Value>,
}

/// The cases of the values that meet all of `schemas`, or `None` if they are too many.
pub(super) fn cases<'a>(root: &'a Value, schemas: &[&'a Value]) -> Option<Vec<Case<'a>>> {
    let mut found = Vec::new();
    // Each holds the parts so far, and lists of subschemas from which one is still to be chosen.
    let choices = schemas.iter().map(|&schema| slice::from_ref(schema));
    let mut open = vec![(Vec::<&Value>::new(), Vec::from_iter(choices))];
    let mut combinations = 1;
    while let Some((parts, mut choices)) = open.pop() {
        let Some(choice) = choices.pop() else {
            split_by_type(&parts, &mut found);
            continue;
        };
        combinations += choice.len().saturating_sub(1);
        if combinations > MAX_COMBINATIONS {
            return None;
        }
        for schema in choice.iter().rev().filter(|&schema| schema != false) {
            let mut parts = parts.clone();
            let mut choices = choices.clone();
            if !parts.iter().any(|&part| ptr::eq(part, schema)) {
                parts.push(schema);
                let conjuncts = list(&schema["allOf"]).iter().chain(target(root, schema));
                choices.extend(conjuncts.map(slice::from_ref));
                let unions = ["anyOf", "oneOf"].map(|keyword| list(&schema[keyword]));
                choices.extend(unions.into_iter().filter(|union| !union.is_empty()));
            }
            open.push((parts, choices));
        }
    }
    Some(found)
}

fn split_by_type<'a>(parts: &[&'a Value], found: &mut Vec<Case<'a>>) {
    let mut candidates = Vec::new();
    if let Some(values) = parts.iter().find_map(|part| listed_values(part)) {
        candidates.extend(values.iter().map(|value| (type_of(value), Some(value))));
    } else {
        candidates.push(("null", Some(&Value::Null)));
        candidates.extend(OPEN_TYPES.map(|type_name| (type_name, None)));
    }
    for (type_name, value) in candidates {
        if parts.iter().all(|part| allows_type(part, type_name)) {
            found.push(Case {
                parts: parts.to_vec(),
                type_name,
                value,
            });
        }
    }
}

/// The lists in which a value must stand: its `const`, and its `enum`.
pub(super) fn value_lists(schema: &Value) -> impl Iterator<Item = &[Value]> {
    let constant = schema.get("const").map(slice::from_ref);
    constant.into_iter().chain(schema.get("enum").map(list))
}

pub(super) fn listed_values(schema: &Value) -> Option<&[Value]> {
    value_lists(schema).next()
}

pub(super) fn type_names(schema: &Value) -> &[Value] {
    match &schema["type"] {
        Value::Array(names) => names,
        name => slice::from_ref(name),
    }
}

pub(super) fn allows_type(schema: &Value, type_name: &str) -> bool {
    schema["type"].is_null()
        || type_names(schema)
            .iter()
            .any(|name| name == type_name || (name == "number" && type_name == "integer"))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|float| float.fract() == 0.0) => {
            "integer"
        }
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

pub(super) fn with_article(type_name: &str) -> String {
    match type_name {
        "null" => "null".into(),
        "integer" | "array" | "object" => format!("an {type_name}"),
        _ => format!("a {type_name}"),
    }
}

/// Compares two numbers exactly. As floats, `u64::MAX` and the integer before it would be equal.
pub(super) fn compare_numbers(one: &Value, other: &Value) -> Option<Ordering> {
    let roughly = one.as_f64()?.partial_cmp(&other.as_f64()?)?;
    Some(roughly.then(whole(one)?.cmp(&whole(other)?)))
}

fn whole(value: &Value) -> Option<i128> {
    let number = value.as_number()?;
    number
        .as_i128()
        .or(number.as_f64().map(|float| float as i128))
}

impl<'a> Case<'a> {
    /// The value of `keyword` in each part that has it.
    pub(super) fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |&part| part.get(keyword))
    }

    pub(super) fn requires(&self, name: &str) -> bool {
        self.all("required")
            .flat_map(list)
            .any(|required| required == name)
    }

    pub(super) fn declared(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.all("properties").flat_map(members)
    }

    /// The subschemas that are sure to hold for the member `name`.
    pub(super) fn member(&self, name: &str) -> Vec<&'a Value> {
        let mut schemas = Vec::new();
        for &part in &self.parts {
            if let Some(own) = part["properties"].get(name) {
                schemas.push(own);
            } else if part.get("patternProperties").is_none() {
                schemas.extend(part.get("additionalProperties"));
            }
        }
        schemas
    }

    /// Words for the case that tell it from the other variants of an enum.
    pub(super) fn label(&self) -> String {
        if let Some(value) = self.value {
            return value.to_string();
        }
        if self.type_name != "object" {
            return with_article(self.type_name);
        }
        for (name, schema) in self.declared() {
            if let Some([tag]) = listed_values(schema) {
                return format!("an object whose `{name}` is {tag}");
            }
        }
        match Vec::from_iter(self.declared())[..] {
            [(name, _)] => format!("an object with only `{name}`"),
            _ => "an object".into(),
        }
    }
}

/// The subschema for the item at `position`, unless it is in a tuple of draft 7.
pub(super) fn item(schema: &Value, position: usize) -> Option<&Value> {
    let rest = schema.get("items").filter(|items| !items.is_array());
    schema["prefixItems"].get(position).or(rest)
}
