//! What a schema may want at one place in the arguments.
//!
//! Whatever is not understood here counts as taking anything, strings included. So a gap in this
//! reading of JSON Schema can only cost a repair, and never causes one.

use std::collections::BTreeMap;
use std::{ptr, slice};

use serde_json::Value;
use serde_json::value::RawValue;

/// Unions within unions multiply. Past this many steps, a place is left unconstrained.
const STEPS: usize = 4096;

/// Subschemas that all apply to a value.
type Alternative<'s> = Vec<&'s Value>;

pub(super) struct Wanted<'s> {
    root: &'s Value,
    alternatives: Vec<Alternative<'s>>,
}

impl<'s> Wanted<'s> {
    pub fn by(root: &'s Value) -> Self {
        Self::any_of(root, vec![vec![root]])
    }

    /// Spells out the `$ref`, `allOf`, `anyOf` and `oneOf` in each of the alternatives.
    fn any_of(root: &'s Value, alternatives: Vec<Alternative<'s>>) -> Self {
        let mut pending: Vec<_> = alternatives
            .into_iter()
            .map(|all| (Vec::new(), all))
            .collect();
        let mut alternatives: Vec<Alternative<'s>> = Vec::new();
        for _ in 0..STEPS {
            let Some((mut done, mut todo)) = pending.pop() else {
                alternatives.sort_by_cached_key(|all| addresses(all));
                alternatives.dedup_by_key(|all| addresses(all));
                return Self { root, alternatives };
            };
            let Some(schema) = todo.pop() else {
                alternatives.push(done);
                continue;
            };
            if schema == false {
                continue;
            } else if done.iter().any(|&known| ptr::eq(known, schema)) {
                pending.push((done, todo));
                continue;
            }
            done.push(schema);
            let reference = schema["$ref"]
                .as_str()
                .and_then(|path| path.strip_prefix('#'));
            todo.extend(reference.and_then(|path| root.pointer(path)));
            todo.extend(list(&schema["allOf"]));
            match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
                Some(branches) => pending.extend(
                    branches
                        .iter()
                        .map(|branch| (done.clone(), [&todo[..], &[branch]].concat())),
                ),
                None => pending.push((done, todo)),
            }
        }
        Self {
            root,
            alternatives: vec![Vec::new()],
        }
    }

    pub fn is_unconstrained(&self) -> bool {
        self.alternatives.iter().any(Vec::is_empty)
    }

    fn taking(&self, kind: &str) -> impl Iterator<Item = &Alternative<'s>> {
        self.alternatives
            .iter()
            .filter(move |all| all.iter().all(|schema| has_kind(schema, kind)))
    }

    pub fn takes(&self, kind: &str) -> bool {
        self.taking(kind).next().is_some()
    }

    pub fn takes_string(&self, string: &str) -> bool {
        let lists =
            |schema| values(schema).is_none_or(|values| values.iter().any(|value| value == string));
        self.taking("string")
            .any(|all| all.iter().copied().all(lists))
    }

    pub fn item(&self, index: usize) -> Self {
        let item = |schema: &'s Value| {
            // Before draft 2020-12, a tuple was `items` with a list.
            let prefix = schema.get("prefixItems").unwrap_or(&schema["items"]);
            prefix
                .get(index)
                .or(schema.get("items").filter(|items| !items.is_array()))
        };
        let items = self
            .taking("array")
            .map(|all| all.iter().copied().filter_map(item).collect());
        Self::any_of(self.root, items.collect())
    }

    /// The variants that an object's tags and keys point to, or all of them if there is none.
    pub fn narrowed_to(&self, members: &BTreeMap<String, &RawValue>) -> Self {
        let mut alternatives: Vec<_> = self.taking("object").cloned().collect();
        let is_meant =
            |all: &Alternative<'s>| all.iter().all(|schema| may_be_meant(schema, members));
        if alternatives.len() > 1 && alternatives.iter().any(is_meant) {
            alternatives.retain(is_meant);
        }
        Self {
            root: self.root,
            alternatives,
        }
    }

    pub fn member(&self, key: &str) -> Self {
        let mut alternatives = Vec::new();
        for all in &self.alternatives {
            let declared: Vec<_> = all
                .iter()
                .filter_map(|schema| schema["properties"].get(key))
                .collect();
            if !declared.is_empty() {
                alternatives.push(declared);
                continue;
            }
            // Patterns are not matched here: the key may fall under any of them, or under none.
            let patterns = all
                .iter()
                .filter_map(|schema| schema["patternProperties"].as_object());
            alternatives.extend(patterns.flatten().map(|(_, schema)| vec![schema]));
            let rest = |keyword| all.iter().find_map(|schema| schema.get(keyword));
            let rest = rest("additionalProperties").or(rest("unevaluatedProperties"));
            alternatives.push(Vec::from_iter(rest));
        }
        Self::any_of(self.root, alternatives)
    }
}

fn addresses(schemas: &[&Value]) -> Vec<*const Value> {
    schemas.iter().copied().map(ptr::from_ref).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn values(schema: &Value) -> Option<&[Value]> {
    schema
        .get("const")
        .map(slice::from_ref)
        .or(schema.get("enum").map(list))
}

fn has_kind(schema: &Value, kind: &str) -> bool {
    let is_named = |name: &Value| name == kind || (name == "integer" && kind == "number");
    let is_of_kind = |value: &Value| match value {
        Value::Null => false,
        Value::Bool(_) => kind == "boolean",
        Value::Number(_) => kind == "number",
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    };
    schema
        .get("type")
        .is_none_or(|names| is_named(names) || list(names).iter().any(is_named))
        && values(schema).is_none_or(|values| values.iter().any(is_of_kind))
}

fn may_be_meant(schema: &Value, members: &BTreeMap<String, &RawValue>) -> bool {
    let is_closed =
        schema["additionalProperties"] == false && schema["patternProperties"].is_null();
    let is_possible =
        |(key, sent): (&String, &&RawValue)| match schema["properties"].get(key).map(values) {
            None => !is_closed,
            Some(Some([Value::String(tag)])) => serde_json::from_str::<String>(sent.get())
                .ok()
                .is_none_or(|sent| sent == *tag),
            Some(_) => true,
        };
    let mut required = list(&schema["required"]).iter().filter_map(Value::as_str);
    required.all(|name| members.contains_key(name)) && members.iter().all(is_possible)
}
