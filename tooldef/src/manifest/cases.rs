//! Splits what a schema takes into cases, each of one type and with no choice left in it.
//!
//! A case may take in more values than the schema does, but together they never take fewer. So what
//! holds for every case holds for the schema.

use std::cmp::Ordering;
use std::ptr;

use serde_json::Value;

use super::schema::{list, members, target};

/// The most combinations of variants that are followed at one place.
const MAX_COMBINATIONS: usize = 65_536;

/// The types of JSON Schema. As the type of a case, `number` means one that is no integer.
const TYPES: [&str; 7] = [
    "null", "boolean", "integer", "number", "string", "array", "object",
];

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
    let choices = schemas.iter().map(|&schema| std::slice::from_ref(schema));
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
                choices.extend(conjuncts.map(std::slice::from_ref));
                let unions = ["anyOf", "oneOf"].map(|keyword| list(&schema[keyword]));
                choices.extend(unions.into_iter().filter(|union| !union.is_empty()));
            }
            open.push((parts, choices));
        }
    }
    Some(found)
}

fn split_by_type<'a>(parts: &[&'a Value], found: &mut Vec<Case<'a>>) {
    let mut add = |type_name, value| {
        if parts.iter().all(|part| allows_type(part, type_name)) {
            let parts = parts.to_vec();
            found.push(Case {
                parts,
                type_name,
                value,
            });
        }
    };
    if let Some(values) = parts.iter().find_map(|part| listed_values(part)) {
        values
            .iter()
            .for_each(|value| add(type_of(value), Some(value)));
        return;
    }
    for type_name in TYPES {
        add(type_name, (type_name == "null").then_some(&Value::Null));
    }
}

pub(super) fn listed_values(schema: &Value) -> Option<&[Value]> {
    let constant = schema.get("const").map(std::slice::from_ref);
    constant.or_else(|| schema.get("enum").map(list))
}

pub(super) fn allows_type(schema: &Value, type_name: &str) -> bool {
    let allows = |name: &Value| name == type_name || (name == "number" && type_name == "integer");
    match &schema["type"] {
        Value::Null => true,
        Value::Array(names) => names.iter().any(allows),
        name => allows(name),
    }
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
    let whole = |value: &Value| {
        let exact = value.as_number()?.as_i128();
        exact.or(value.as_f64().map(|float| float as i128))
    };
    let roughly = one.as_f64()?.partial_cmp(&other.as_f64()?)?;
    Some(roughly.then(whole(one)?.cmp(&whole(other)?)))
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
        let own = |&part: &&'a Value| {
            let others = match part.get("patternProperties") {
                Some(_) => None,
                None => part.get("additionalProperties"),
            };
            part["properties"].get(name).or(others)
        };
        self.parts.iter().filter_map(own).collect()
    }

    /// Words for the case that tell it from the other variants of an enum.
    pub(super) fn label(&self) -> String {
        if let Some(value) = self.value {
            return value.to_string();
        }
        let tag = self
            .declared()
            .find_map(|(name, schema)| match listed_values(schema)? {
                [tag] => Some(format!("an object whose `{name}` is {tag}")),
                _ => None,
            });
        match (tag, &Vec::from_iter(self.declared())[..]) {
            _ if self.type_name != "object" => with_article(self.type_name),
            (Some(tag), _) => tag,
            (None, [(name, _)]) => format!("an object with only `{name}`"),
            _ => with_article(self.type_name),
        }
    }
}

/// The subschema for the item at `position`, unless it is in a tuple of draft 7.
pub(super) fn item(schema: &Value, position: usize) -> Option<&Value> {
    let rest = schema.get("items").filter(|items| !items.is_array());
    schema["prefixItems"].get(position).or(rest)
}
