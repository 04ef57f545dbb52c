//! The order in which a tool's properties were declared.
//!
//! A model writes arguments in the order of their schema, so `reasoning` must come before `answer`.
//! A `Value` sorts its keys, unless the application turns on serde_json's `preserve_order`. So the
//! order is kept beside the schema, and applied when the schema is written as text.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::walk;

/// The declared order of each object's properties.
///
/// An object is known by its names and not by its place, which a provider's dialect may change.
#[derive(Clone, Debug, Default)]
pub struct PropertyOrder {
    /// For the sorted names of each object, the same names as they were declared.
    objects: HashMap<Vec<String>, Vec<String>>,
    /// Where each name first appears, for an object that is made of parts of others.
    ranks: HashMap<String, usize>,
}

impl PropertyOrder {
    /// Adds the names of one object. Of two with the same names, the first holds.
    pub fn push(&mut self, names: Vec<String>) {
        for name in &names {
            let next = self.ranks.len();
            self.ranks.entry(name.clone()).or_insert(next);
        }
        let mut sorted = names.clone();
        sorted.sort_unstable();
        self.objects.entry(sorted).or_insert(names);
    }

    /// The names of every `properties` in some JSON text, as they are written there.
    pub fn lists_in(json: &str) -> Vec<Vec<String>> {
        let mut lists = Vec::new();
        let mut pending = VecDeque::from([(json, false)]);
        while let Some((json, is_properties)) = pending.pop_front() {
            if let Ok(Members(members)) = serde_json::from_str(json) {
                for (key, value) in &members {
                    pending.push_back((value.get(), !is_properties && key == "properties"));
                }
                if is_properties {
                    lists.push(members.into_iter().map(|(key, _)| key).collect());
                }
            } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
                pending.extend(items.into_iter().map(|item| (item.get(), false)));
            }
        }
        lists
    }

    /// The members of a `properties` object in order. Those that were never declared come last.
    pub fn sorted<'a>(&self, properties: &'a Map<String, Value>) -> Vec<(&'a String, &'a Value)> {
        let by_name = BTreeMap::from_iter(properties);
        let names: Vec<_> = by_name.keys().map(|&name| name.clone()).collect();
        if let Some(declared) = self.objects.get(&names) {
            return declared
                .iter()
                .filter_map(|name| properties.get_key_value(name))
                .collect();
        }
        let mut members: Vec<_> = properties.iter().collect();
        members.sort_by_key(|(name, _)| self.ranks.get(*name).copied().unwrap_or(usize::MAX));
        members
    }

    /// Puts the properties of a schema in order, where a `Value` can keep one.
    pub fn apply(&self, schema: &mut Value) {
        walk::for_each_mut(schema, |schema| {
            if let Some(Value::Object(properties)) = schema.get_mut("properties") {
                let names: Vec<_> = self
                    .sorted(properties)
                    .into_iter()
                    .map(|(name, _)| name.clone())
                    .collect();
                *properties = names
                    .iter()
                    .filter_map(|name| properties.remove_entry(name))
                    .collect();
            }
        });
    }
}

/// An object's members as they are written.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// JSON that holds schemas, to be serialised with their properties in order.
#[derive(Clone, Copy)]
pub struct InOrder<'a> {
    value: &'a Value,
    order: Option<&'a PropertyOrder>,
    order_of: &'a dyn Fn(&str) -> Option<&'a PropertyOrder>,
    is_properties: bool,
    /// Whether it is, or is within, the arguments of a call in a request's history.
    is_arguments: bool,
}

impl<'a> InOrder<'a> {
    /// A value that is, or holds, the schema of one tool.
    pub fn new(value: &'a Value, order: &'a PropertyOrder) -> Self {
        Self {
            order: Some(order),
            ..Self::by_name(value, &|_| None)
        }
    }

    /// A request or a listing. In every format, a tool's schema stands in an object with its `name`.
    pub fn by_name(
        value: &'a Value,
        order_of: &'a dyn Fn(&str) -> Option<&'a PropertyOrder>,
    ) -> Self {
        Self {
            value,
            order: None,
            order_of,
            is_properties: false,
            is_arguments: false,
        }
    }
}

impl Serialize for InOrder<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = self.value.get("name").and_then(Value::as_str);
        let order = self.order.or_else(|| (self.order_of)(name?));
        let inner = |value, is_properties| Self {
            value,
            order,
            is_properties,
            ..*self
        };
        match (self.value, order) {
            (Value::Array(items), _) => {
                serializer.collect_seq(items.iter().map(|item| inner(item, false)))
            }
            // The model wrote its arguments in the schema's order, and a local server's prompt cache
            // misses if they come back sorted. With `preserve_order` they are still as they came.
            (Value::Object(members), Some(order))
                if self.is_properties || (self.is_arguments && members.keys().is_sorted()) =>
            {
                let members = order.sorted(members).into_iter();
                serializer.collect_map(members.map(|(name, value)| (name, inner(value, false))))
            }
            (Value::Object(members), _) => {
                serializer.collect_map(members.iter().map(|(key, value)| {
                    let mut member = inner(value, key == "properties");
                    member.is_arguments |=
                        name.is_some() && matches!(key.as_str(), "arguments" | "args" | "input");
                    (key, member)
                }))
            }
            (scalar, _) => scalar.serialize(serializer),
        }
    }
}
