//! A schema's structure, compiled for the walks that normalise and explain.
//!
//! A shape never decides that arguments are valid. It says which part of the schema applies to
//! which value, and leaves each bound, pattern and format to `jsonschema`.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use jsonschema::Draft;
use serde_json::{Value, json};

use super::document::{Node, Slot, is_whole};
use super::instance::Validator;
use super::pattern::validator;

/// An index into the list of a schema's shapes.
pub(super) type Id = usize;

/// The shape that takes every value.
pub(super) const ANY: Id = 0;
pub(super) const ROOT: Id = 1;

/// Sets of JSON types. A number is an `INTEGER` or a `FRACTION`.
pub(super) mod kind {
    pub const STRING: u8 = 1;
    pub const INTEGER: u8 = 2;
    pub const FRACTION: u8 = 4;
    pub const BOOLEAN: u8 = 8;
    pub const ARRAY: u8 = 16;
    pub const OBJECT: u8 = 32;
    pub const NULL: u8 = 64;
    pub const NUMBER: u8 = INTEGER | FRACTION;
    pub const ALL: u8 = 127;
}

#[derive(Default)]
pub(super) struct Shape {
    /// The types that a value can have here, all things considered.
    pub kinds: u8,
    /// This shape, and all that its `$ref` and `allOf` bring in.
    pub parts: Vec<Id>,
    /// Whether there is a `$ref` among the parts, so that a walk may come here many times over.
    pub is_shared: bool,
    /// Properties that can have one value only, which tell the variants of an enum apart.
    pub tags: Vec<(String, Value)>,

    pub values: Option<Vec<Value>>,
    pub rules: Vec<Rule>,
    pub choices: Vec<Choice>,
    pub not: Option<Id>,
    pub default: Option<Value>,

    pub properties: BTreeMap<String, Id>,
    pub required: Vec<String>,
    pub patterns: Vec<(Rule, Id)>,
    pub additional: Option<Id>,
    pub unevaluated_members: Option<Id>,
    pub names: Option<Id>,

    pub prefix: Vec<Id>,
    pub items: Option<Id>,
    pub unevaluated_items: Option<Id>,
    /// What some items must be, and how many of them at least and at most.
    pub contains: Option<(Id, u64, u64)>,
}

/// A further shape that applies to a value, depending on the value.
pub(super) enum Choice {
    Union {
        branches: Vec<Id>,
        is_exclusive: bool,
    },
    If {
        test: Id,
        then: Id,
        otherwise: Id,
    },
    WithKey {
        key: String,
        then: Id,
    },
}

/// One keyword that looks at a value alone. It is compiled when first needed.
pub(super) struct Rule {
    pub keyword: &'static str,
    pub operand: Value,
    draft: Draft,
    validator: OnceLock<Option<Validator>>,
}

impl Rule {
    pub fn new(keyword: &'static str, operand: Value, draft: Draft) -> Self {
        Self {
            keyword,
            operand,
            draft,
            validator: OnceLock::new(),
        }
    }

    pub fn holds(&self, node: Node<'_>) -> bool {
        let compile = || validator(&json!({ self.keyword: self.operand }), self.draft).ok();
        self.validator
            .get_or_init(compile)
            .as_ref()
            .is_none_or(|rule| rule.is_valid(node))
    }
}

impl Shape {
    pub fn takes_type_of(&self, node: Node<'_>) -> bool {
        let kind = match *node.slot {
            Slot::Null => kind::NULL,
            Slot::Bool(_) => kind::BOOLEAN,
            Slot::Float(value) if !is_whole(value) => kind::FRACTION,
            Slot::Unsigned(_) | Slot::Negative(_) | Slot::Float(_) => kind::INTEGER,
            Slot::String { .. } => kind::STRING,
            Slot::Array(_) => kind::ARRAY,
            Slot::Object(_) => kind::OBJECT,
        };
        self.kinds & kind != 0
    }

    pub fn wants_integer(&self) -> bool {
        self.kinds & kind::NUMBER == kind::INTEGER
    }

    /// The shapes that `properties` and `patternProperties` give to a key.
    pub fn declared(&self, key: Node<'_>) -> impl Iterator<Item = Id> {
        let patterns = self
            .patterns
            .iter()
            .filter(move |(pattern, _)| pattern.holds(key));
        self.properties
            .get(key.text())
            .copied()
            .into_iter()
            .chain(patterns.map(|(_, id)| *id))
    }

    /// The shapes of the value under a key.
    pub fn member(&self, key: Node<'_>) -> impl Iterator<Item = Id> {
        let mut declared = self.declared(key);
        declared
            .next()
            .or(self.additional)
            .into_iter()
            .chain(declared)
    }

    pub fn item(&self, position: usize) -> Option<Id> {
        self.prefix.get(position).copied().or(self.items)
    }

    /// The shape of the children of `container` that no other keyword speaks of.
    pub fn unevaluated(&self, container: Node<'_>) -> Option<Id> {
        match container.slot {
            Slot::Object(_) => self.unevaluated_members,
            Slot::Array(_) => self.unevaluated_items,
            _ => None,
        }
    }
}

pub(super) fn parts(shapes: &[Shape], id: Id) -> impl Iterator<Item = &Shape> + Clone {
    shapes[id].parts.iter().map(|&part| &shapes[part])
}

pub(super) fn is_closed(shapes: &[Shape], rest: Option<Id>) -> bool {
    rest.is_some_and(|rest| shapes[rest].kinds == 0)
}

pub(super) fn requires(shapes: &[Shape], id: Id, name: &str) -> bool {
    parts(shapes, id).any(|part| part.required.iter().any(|required| required == name))
}

pub(super) fn kind_of(value: &Value) -> u8 {
    match value {
        Value::String(_) => kind::STRING,
        Value::Number(number) if number.is_f64() => kind::NUMBER,
        Value::Number(_) => kind::INTEGER,
        Value::Bool(_) => kind::BOOLEAN,
        Value::Array(_) => kind::ARRAY,
        Value::Object(_) => kind::OBJECT,
        Value::Null => kind::NULL,
    }
}
