//! Tells which parts of the arguments must never be quoted.
//!
//! A subschema with `"x-sensitive": true` hides its value and all below it. The arguments may be
//! invalid, so nothing is ruled out: a value is hidden if any branch of any union would hide it.
//! A secret may also have gone astray, so a tool that has one hides two more kinds of value:
//!
//! - one under a key that its object does not declare, which may be a misspelt `pasword`;
//! - one of the wrong shape, such as `"card": "4111…"` where `card` should be an object.

use std::collections::HashSet;

use serde_json::Value;

use super::graph::{Graph, Id, ROOT, SchemaNode, holds, types};
use crate::json::{REDACTED, Segment};

/// No parsed arguments nest this deeply. What lies deeper in a host's own value is hidden.
const MAX_DEPTH: usize = 128;

/// How much of the value at one place in the arguments may be quoted.
pub struct Secrecy<'g> {
    graph: &'g Graph,
    /// Whether all of it is hidden, whatever it is.
    is_hidden: bool,
    /// Every subschema that may apply to it. There are none where all of it is public.
    ids: Vec<Id>,
    /// The types that it may have. A container of another type is hidden.
    types: u8,
}

impl<'g> Secrecy<'g> {
    pub(super) fn root(graph: &'g Graph) -> Self {
        if graph[ROOT].holds(holds::SENSITIVE) {
            Self::of(graph, vec![ROOT])
        } else {
            Self::of(graph, Vec::new())
        }
    }

    /// The secrecy of a value to which any of `pending` may apply.
    fn of(graph: &'g Graph, mut pending: Vec<Id>) -> Self {
        let types = if pending.is_empty() {
            types::ALL
        } else {
            graph.types_of(&pending)
        };
        let mut ids = HashSet::new();
        while let Some(id) = pending.pop() {
            let schema = &graph[id];
            let has_secret_keys = schema
                .property_names
                .is_some_and(|id| graph[id].holds(holds::SENSITIVE));
            if schema.is_sensitive || has_secret_keys {
                return Self::hidden(graph);
            } else if ids.insert(id) {
                pending.extend(&schema.in_place);
            }
        }
        Self {
            graph,
            is_hidden: false,
            ids: ids.into_iter().collect(),
            types,
        }
    }

    fn hidden(graph: &'g Graph) -> Self {
        Self {
            graph,
            is_hidden: true,
            ids: Vec::new(),
            types: 0,
        }
    }

    pub(super) fn child(&self, segment: Segment<'_>) -> Self {
        match segment {
            Segment::Key(key) => self.member(key),
            Segment::Position(position) => self.item(position),
        }
    }

    /// Whether the keys of an object at this place must not be quoted.
    pub fn hides_keys(&self) -> bool {
        self.hides(types::OBJECT)
    }

    fn hides(&self, container: u8) -> bool {
        self.types & container == 0
    }

    fn schemas(&self) -> impl Iterator<Item = &'g SchemaNode> {
        self.ids.iter().map(|&id| &self.graph[id])
    }

    /// The secrecy of the value under a key.
    pub fn member(&self, key: &str) -> Self {
        let has_fixed_keys = self.schemas().any(|part| {
            !part.properties.is_empty() || self.graph.is_closed(part.additional_properties)
        });
        let is_astray = has_fixed_keys && !self.schemas().any(|part| part.declares(key));
        let ids = self
            .schemas()
            .flat_map(|part| part.member(key).chain(part.unevaluated_properties));
        self.below(is_astray || self.hides(types::OBJECT), ids.collect())
    }

    /// The secrecy of an array's item.
    pub fn item(&self, position: usize) -> Self {
        let ids = self.schemas().flat_map(|part| {
            let contained = part.contains.map(|contains| contains.item);
            [part.item(position), part.unevaluated_items, contained]
        });
        self.below(self.hides(types::ARRAY), ids.flatten().collect())
    }

    fn below(&self, is_hidden: bool, ids: Vec<Id>) -> Self {
        if is_hidden || (ids.is_empty() && self.holds_secrets()) {
            return Self::hidden(self.graph);
        }
        Self::of(self.graph, ids)
    }

    fn holds_secrets(&self) -> bool {
        self.schemas().any(|schema| schema.holds(holds::SENSITIVE))
    }

    fn lists(&self, value: &Value) -> bool {
        self.schemas()
            .filter_map(|part| part.values.as_ref())
            .any(|values| values.contains(value))
    }

    /// A copy of the value at this place, without its secrets.
    pub(super) fn redact(&self, value: &Value) -> Value {
        self.redact_within(value, MAX_DEPTH)
    }

    fn redact_within(&self, value: &Value, levels: usize) -> Value {
        match value {
            _ if levels == 0 || self.is_hidden => REDACTED.into(),
            Value::Array(items) if !self.hides(types::ARRAY) => items
                .iter()
                .enumerate()
                .map(|(position, item)| self.item(position).redact_within(item, levels - 1))
                .collect(),
            Value::Object(members) if !self.hides(types::OBJECT) => members
                .iter()
                .map(|(key, value)| (key, self.member(key).redact_within(value, levels - 1)))
                .collect(),
            Value::Array(_) | Value::Object(_) => REDACTED.into(),
            // Where an object with a secret is wanted, a string or a number may be that secret. Only
            // a unit variant's name is known not to be.
            Value::String(_) | Value::Number(_) if self.holds_secrets() && !self.lists(value) => {
                REDACTED.into()
            }
            _ => value.clone(),
        }
    }
}
