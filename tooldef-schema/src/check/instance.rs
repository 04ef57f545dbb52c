//! Lets `jsonschema` validate a [`Document`] in place.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use jsonschema::JsonType;
use jsonschema::json::{self, Json, JsonNumber, NodeIdentity};
use serde_json::{Number, Value};

use crate::json::{Document, Items, Members, Node, Slot, is_whole};

pub(crate) type Validator = jsonschema::Validator<Flat>;

/// Names this representation of JSON to `jsonschema`.
pub(crate) struct Flat;

impl Json for Flat {
    type Node<'a> = Node<'a>;
    type PreparedKey = String;
    type StringBuffer = Document;

    // A lookup is itself a pass over the members, so one pass always beats several lookups.
    const KEYS_PER_LOOKUP: usize = 1 << 16;
    const MEMBERS_PER_PROPERTY: usize = 1 << 16;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>(
        buffer: &mut Document,
        string: &str,
        f: impl FnOnce(Node<'_>) -> T,
    ) -> T {
        buffer.text.clear();
        buffer.slots.clear();
        buffer.push_string(string);
        f(buffer.root())
    }
}

impl<'a> json::Node<'a, Flat> for Node<'a> {
    type Object = Self;
    type Array = Self;
    type Number = Slot;

    #[inline]
    fn as_object(&self) -> Option<Self> {
        matches!(self.slot, Slot::Object(_)).then(|| visit(*self))
    }

    #[inline]
    fn as_array(&self) -> Option<Self> {
        matches!(self.slot, Slot::Array(_)).then(|| visit(*self))
    }

    #[inline]
    fn as_string(&self) -> Option<Cow<'a, str>> {
        matches!(self.slot, Slot::String { .. }).then(|| self.text().into())
    }

    #[inline]
    fn as_number(&self) -> Option<Slot> {
        self.slot.is_number().then_some(*self.slot)
    }

    #[inline]
    fn as_boolean(&self) -> Option<bool> {
        if let Slot::Bool(value) = self.slot {
            Some(*value)
        } else {
            None
        }
    }

    #[inline]
    fn is_null(&self) -> bool {
        matches!(self.slot, Slot::Null)
    }

    #[inline]
    fn json_type(&self) -> JsonType {
        match self.slot {
            Slot::Null => JsonType::Null,
            Slot::Bool(_) => JsonType::Boolean,
            Slot::Unsigned(_) | Slot::Negative(_) | Slot::Float(_) => JsonType::Number,
            Slot::String { .. } => JsonType::String,
            Slot::Array(_) => JsonType::Array,
            Slot::Object(_) => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match (self.slot, expected) {
            (Slot::Null, Value::Null) => true,
            (Slot::Bool(value), Value::Bool(expected)) => value == expected,
            (_, Value::String(expected)) => self.is_text(expected),
            (slot, Value::Number(expected)) => {
                slot.is_number() && json::cmp::equal_numbers(slot, expected)
            }
            (Slot::Array(_), Value::Array(items)) => {
                Node::len(*self) == items.len()
                    && self
                        .items()
                        .zip(items)
                        .all(|(item, expected)| item.equals_value(expected))
            }
            (Slot::Object(_), Value::Object(map)) => {
                Node::len(*self) == map.len()
                    && Node::members(*self).all(|(key, value)| {
                        map.get(key.text())
                            .is_some_and(|expected| value.equals_value(expected))
                    })
            }
            _ => false,
        }
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(Node::to_value(*self))
    }

    #[inline]
    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(std::ptr::from_ref(self.slot).addr()))
    }
}

/// Charges for a look into a container. `jsonschema` cannot be interrupted, so once the budget has
/// run out every container seems empty, and it soon ends with a verdict that is thrown away.
#[inline]
fn visit(container: Node<'_>) -> Node<'_> {
    let visits_left = &container.document.budget.visits_left;
    let left = visits_left.load(Relaxed) - 1 - container.len() as i64;
    visits_left.store(left, Relaxed);
    let slot = if left < 0 {
        &Slot::Null
    } else {
        container.slot
    };
    Node { slot, ..container }
}

pub(crate) struct NamedMembers<'a>(Members<'a>);

impl<'a> Iterator for NamedMembers<'a> {
    type Item = (&'a str, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(key, value)| (key.text(), value))
    }
}

impl<'a> json::Object<'a, Flat> for Node<'a> {
    type Node = Self;
    type MemberName = &'a str;
    type MembersIter = NamedMembers<'a>;

    #[inline]
    fn len(&self) -> usize {
        Node::len(*self)
    }

    #[inline]
    fn get(&self, key: &String) -> Option<Self> {
        Node::get(*self, key)
    }

    #[inline]
    fn members(&self) -> NamedMembers<'a> {
        NamedMembers(Node::members(*self))
    }

    fn try_for_each_name_node<B>(
        &self,
        _: &mut Document,
        f: impl FnMut(Node<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        Node::members(*self).map(|(key, _)| key).try_for_each(f)
    }
}

impl<'a> json::Array<'a, Flat> for Node<'a> {
    type Node = Self;
    type ElementsIter = Items<'a>;

    #[inline]
    fn len(&self) -> usize {
        Node::len(*self)
    }

    #[inline]
    fn elements(&self) -> Items<'a> {
        self.items()
    }

    /// `jsonschema` hashes each number as a float. Up to 2,048 large integers then share a hash,
    /// and are compared in pairs.
    fn is_unique(&self) -> bool {
        let state = RandomState::new();
        let mut hashed: Vec<_> = self
            .items()
            .map(|item| (hash_of(item, &state), item))
            .collect();
        hashed.sort_unstable_by_key(|&(hash, _)| hash);
        !hashed.iter().enumerate().any(|(position, &(hash, item))| {
            let mut alike = hashed[position + 1..]
                .iter()
                .take_while(|later| later.0 == hash);
            alike.any(|&(_, other)| json::Node::equals_value(&item, &other.to_value()))
        })
    }
}

/// A hash that equal values share, whatever the spelling of their numbers or the order of their keys.
fn hash_of(node: Node<'_>, state: &RandomState) -> u64 {
    match *node.slot {
        Slot::Null => 0,
        Slot::Bool(value) => state.hash_one(value),
        Slot::Unsigned(value) => state.hash_one(i128::from(value)),
        Slot::Negative(value) => state.hash_one(i128::from(value)),
        Slot::Float(value) if is_whole(value) && value.abs() < 1e20 => {
            state.hash_one(value as i128)
        }
        Slot::Float(value) => state.hash_one(value.to_bits()),
        Slot::String { .. } => state.hash_one(node.text()),
        Slot::Array(_) => node
            .items()
            .fold(1, |hash, item| state.hash_one((hash, hash_of(item, state)))),
        Slot::Object(_) => Node::members(node)
            .map(|(key, value)| state.hash_one((key.text(), hash_of(value, state))))
            .fold(2, u64::wrapping_add),
    }
}

impl JsonNumber for Slot {
    #[inline]
    fn as_u64(&self) -> Option<u64> {
        if let Slot::Unsigned(value) = self {
            Some(*value)
        } else {
            None
        }
    }

    #[inline]
    fn as_i64(&self) -> Option<i64> {
        match *self {
            Slot::Unsigned(value) => value.try_into().ok(),
            Slot::Negative(value) => Some(value),
            _ => None,
        }
    }

    #[inline]
    fn as_f64(&self) -> Option<f64> {
        match *self {
            Slot::Unsigned(value) => Some(value as f64),
            Slot::Negative(value) => Some(value as f64),
            Slot::Float(value) => Some(value),
            _ => None,
        }
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.to_number().to_string().into()
    }

    fn to_number(&self) -> Cow<'_, Number> {
        Cow::Owned(match *self {
            Slot::Unsigned(value) => value.into(),
            Slot::Negative(value) => value.into(),
            _ => self
                .as_f64()
                .and_then(Number::from_f64)
                .unwrap_or_else(|| 0.into()),
        })
    }

    #[inline]
    fn is_integer(&self) -> bool {
        !matches!(*self, Slot::Float(value) if !is_whole(value))
    }

    fn is_written_as_integer(&self) -> bool {
        !matches!(self, Slot::Float(_))
    }
}
