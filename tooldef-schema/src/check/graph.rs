//! A schema as a graph with its references resolved: which subschema applies to which value.
//!
//! The graph never decides that arguments are valid, and it leaves each bound and pattern to
//! `jsonschema`.

use std::collections::BTreeMap;
use std::ops::Index;
use std::panic::RefUnwindSafe;
use std::sync::OnceLock;

use jsonschema::Draft;
use jsonschema::json::{Json, Node as _};
use serde_json::{Value, json};

use super::instance::{Flat, Validator};
use super::validator::validator;
use crate::derive::Omitted;
use crate::format::{DECIMAL_KEYWORD, Format};
use crate::json::{Document, Node, Segment, Slot, is_whole};

/// An index into a graph's nodes.
pub(super) type Id = usize;

/// The subschema that takes every value.
pub(super) const ANY: Id = 0;
pub(super) const ROOT: Id = 1;

/// Sets of JSON types. A number is an `INTEGER` or a `FRACTION`.
pub(super) mod types {
    use jsonschema::JsonType;

    pub const STRING: u8 = 1;
    pub const INTEGER: u8 = 2;
    pub const FRACTION: u8 = 4;
    pub const BOOLEAN: u8 = 8;
    pub const ARRAY: u8 = 16;
    pub const OBJECT: u8 = 32;
    pub const NULL: u8 = 64;
    pub const NUMBER: u8 = INTEGER | FRACTION;
    pub const ALL: u8 = 127;

    pub fn of(json_type: JsonType) -> u8 {
        match json_type {
            JsonType::String => STRING,
            JsonType::Integer => INTEGER,
            JsonType::Number => NUMBER,
            JsonType::Boolean => BOOLEAN,
            JsonType::Array => ARRAY,
            JsonType::Object => OBJECT,
            JsonType::Null => NULL,
        }
    }
}

/// What stands at a subschema or anywhere below it. A walk skips the values that hold nothing for it.
pub(super) mod holds {
    pub const SENSITIVE: u8 = 1;
    pub const FORMAT: u8 = 2;
    /// A decimal, or a set of values with several spellings.
    pub const EXACT: u8 = 4;
    /// A date, with or without a time.
    pub const DATE: u8 = 8;
    /// An array, whose order may not matter, or a field that may be as good as left out.
    pub const CHOICE: u8 = 16;
    /// A union in which serde may take another branch than the schema does.
    pub const OVERLAP: u8 = 32;
    /// A map whose keys are not plain strings.
    pub const TYPED_KEYS: u8 = 64;
}

pub(super) struct Graph {
    pub nodes: Vec<SchemaNode>,
    /// Whether the graph says all that the schema does. It lacks, for example, the target that a
    /// `$dynamicRef` has at run time.
    pub is_complete: bool,
}

// An assertion's validator is set once and whole, so a panic cannot leave a graph half changed.
impl RefUnwindSafe for Graph {}

impl Index<Id> for Graph {
    type Output = SchemaNode;

    fn index(&self, id: Id) -> &SchemaNode {
        &self.nodes[id]
    }
}

impl Graph {
    pub fn parts(&self, id: Id) -> impl Iterator<Item = &SchemaNode> + Clone {
        self[id].parts.iter().map(|&part| &self[part])
    }

    /// The branches of each `anyOf` and `oneOf` among the parts.
    pub fn unions(&self, id: Id) -> impl Iterator<Item = &[Id]> {
        self.parts(id).flat_map(SchemaNode::unions)
    }

    /// The types that any of these subschemas takes.
    pub fn types_of(&self, ids: &[Id]) -> u8 {
        ids.iter().fold(0, |all, &id| all | self[id].types)
    }

    /// The values that an `enum` or `const` among the parts lists.
    pub fn listed_values(&self, id: Id) -> Option<&[Value]> {
        self.parts(id).find_map(|part| part.values.as_deref())
    }

    /// Whether each `enum` and `const` among the parts has a value that passes the test.
    pub fn lists(&self, id: Id, test: impl Fn(&Value) -> bool) -> bool {
        self.parts(id)
            .filter_map(|part| part.values.as_ref())
            .all(|values| values.iter().any(&test))
    }

    /// Whether a keyword such as `additionalProperties` is there, and allows nothing.
    pub fn is_closed(&self, rest: Option<Id>) -> bool {
        rest.is_some_and(|rest| self[rest].types == 0)
    }

    /// The parts that allow no keys but those that they declare.
    pub fn closed_parts(&self, id: Id) -> impl Iterator<Item = &SchemaNode> {
        self.parts(id)
            .filter(|part| self.is_closed(part.additional_properties))
    }

    /// The keys that the parts require.
    pub fn required(&self, id: Id) -> impl Iterator<Item = &String> {
        self.parts(id).flat_map(|part| &part.required)
    }

    pub fn requires(&self, id: Id, name: &str) -> bool {
        self.required(id).any(|required| required == name)
    }

    /// The tag by which an object says that it is not of this subschema: its name and what was sent.
    pub fn wrong_tag<'a>(&self, id: Id, object: Node<'a>) -> Option<(&str, Node<'a>)> {
        self[id].tags.iter().find_map(|(name, tag)| {
            let sent = object.get(name)?;
            let is_omitted = sent.is_null() && !self.requires(id, name);
            (!is_omitted && !sent.equals_value(tag)).then_some((name.as_str(), sent))
        })
    }
}

/// One subschema.
#[derive(Default)]
pub(super) struct SchemaNode {
    /// The types that a value can have here, with its parts and unions taken into account.
    pub types: u8,
    /// This node, and all that its `$ref` and `allOf` bring in.
    pub parts: Vec<Id>,
    /// Every subschema that a keyword of this one applies to the same value. Unlike `parts` and
    /// `applicators`, it keeps the edges that close a cycle, and those of dynamic references.
    pub in_place: Vec<Id>,
    /// Whether a walk may come here many times with one container, so that results are worth keeping.
    pub is_revisited: bool,
    /// Whether a union or a condition here holds another, which costs twice as much at each level.
    pub has_nested_applicators: bool,
    /// Properties that can have one value only, which tell the variants of an enum apart.
    pub tags: Vec<(String, Value)>,
    pub format: Option<Format>,
    pub is_sensitive: bool,
    /// A set of [`holds`].
    pub holdings: u8,

    pub values: Option<Vec<Value>>,
    pub assertions: Vec<Assertion>,
    pub applicators: Vec<Applicator>,
    pub not: Option<Id>,
    pub default: Option<Value>,
    pub omitted: Option<Omitted>,
    /// Whether this is a map whose keys are not plain strings, and their format if they have one.
    pub has_typed_keys: bool,
    pub key_format: Option<Format>,

    pub properties: BTreeMap<String, Id>,
    pub required: Vec<String>,
    pub pattern_properties: Vec<(Assertion, Id)>,
    pub additional_properties: Option<Id>,
    pub unevaluated_properties: Option<Id>,
    pub property_names: Option<Id>,

    pub prefix_items: Vec<Id>,
    pub items: Option<Id>,
    pub unevaluated_items: Option<Id>,
    pub contains: Option<Contains>,
}

/// What some of an array's items must be, and how many of them.
#[derive(Clone, Copy)]
pub(super) struct Contains {
    pub item: Id,
    pub min: u64,
    pub max: u64,
}

/// A further subschema that applies to a value, depending on the value.
pub(super) enum Applicator {
    Union {
        branches: Vec<Id>,
        is_exclusive: bool,
    },
    If {
        test: Id,
        then: Id,
        otherwise: Id,
    },
    Dependent {
        key: String,
        then: Id,
    },
}

/// One keyword that looks at a value alone. It is compiled when first needed.
pub(super) struct Assertion {
    pub keyword: &'static str,
    /// The keyword, with any that change its meaning.
    pub schema: Value,
    draft: Draft,
    validator: OnceLock<Option<Validator>>,
}

impl Assertion {
    pub fn new(keyword: &'static str, schema: Value, draft: Draft) -> Self {
        Self {
            keyword,
            schema,
            draft,
            validator: OnceLock::new(),
        }
    }

    pub fn operand(&self) -> &Value {
        &self.schema[self.keyword]
    }

    /// Whether it has a keyword. Draft 4 has flags, such as `exclusiveMinimum`, that may be off.
    pub fn has(&self, keyword: &str) -> bool {
        self.schema.get(keyword).is_some_and(|flag| flag != false)
    }

    pub fn is_on_decimal(&self) -> bool {
        self.schema[DECIMAL_KEYWORD] == true
    }

    pub fn holds(&self, node: Node<'_>) -> bool {
        self.validator
            .get_or_init(|| validator(&self.schema, self.draft, true).ok())
            .as_ref()
            .is_none_or(|validator| validator.is_valid(node))
    }

    fn holds_for_key(&self, key: &str) -> bool {
        Flat::with_string_node(&mut Document::default(), key, |node| self.holds(node))
    }
}

impl SchemaNode {
    pub fn takes_type_of(&self, node: Node<'_>) -> bool {
        let own = match *node.slot {
            Slot::Float(value) if !is_whole(value) => types::FRACTION,
            slot if slot.is_number() => types::INTEGER,
            _ => types::of(node.json_type()),
        };
        self.takes(own)
    }

    /// Whether it takes any of these types.
    pub fn takes(&self, types: u8) -> bool {
        self.types & types != 0
    }

    /// Whether any of these [`holds`] stands here or below.
    pub fn holds(&self, what: u8) -> bool {
        self.holdings & what != 0
    }

    pub fn wants_integer(&self) -> bool {
        self.types & types::NUMBER == types::INTEGER
    }

    pub fn wants_unique_items(&self) -> bool {
        self.assertions
            .iter()
            .any(|rule| rule.keyword == "uniqueItems" && rule.operand() == true)
    }

    /// Whether leaving the field out gives it a value that the schema does not have.
    pub fn has_unknown_default(&self) -> bool {
        self.omitted == Some(Omitted::Unknown) && !self.takes(types::NULL)
    }

    /// The values that such a default usually has: an empty one, or a unit variant.
    pub fn likely_defaults(&self) -> Vec<Value> {
        const MAX_VARIANTS: usize = 32;
        if let Some(values) = &self.values {
            return values.iter().take(MAX_VARIANTS).cloned().collect();
        }
        let mut empty = vec![
            json!(null),
            json!(false),
            json!(0),
            json!(""),
            json!([]),
            json!({}),
        ];
        empty.retain(|value| self.takes(type_of(value)));
        empty
    }

    pub fn unions(&self) -> impl Iterator<Item = &[Id]> {
        self.applicators
            .iter()
            .filter_map(|applicator| match applicator {
                Applicator::Union { branches, .. } => Some(branches.as_slice()),
                _ => None,
            })
    }

    /// The subschemas that `properties` and `patternProperties` give to a key.
    pub fn declared(&self, key: &str) -> impl Iterator<Item = Id> {
        let patterns = self.pattern_properties.iter();
        let matching = patterns.filter(move |(pattern, _)| pattern.holds_for_key(key));
        let named = self.properties.get(key).copied();
        named.into_iter().chain(matching.map(|(_, id)| *id))
    }

    pub fn declares(&self, key: &str) -> bool {
        self.declared(key).next().is_some()
    }

    /// Whether serde may pass over this key, which a struct does not have.
    pub fn ignores(&self, graph: &Graph, key: &str) -> bool {
        graph.is_closed(self.additional_properties)
            && self.pattern_properties.is_empty()
            && !self.declares(key)
    }

    /// The one spelling of a key of this map.
    pub fn key_spelling(&self, key: &str) -> String {
        match self.key_format.and_then(|format| format.read(key)) {
            Some(reading) if !self.declares(key) => reading.canonical,
            _ => key.to_owned(),
        }
    }

    /// The subschemas of the value under a key.
    pub fn member(&self, key: &str) -> impl Iterator<Item = Id> {
        let mut declared = self.declared(key);
        let first = declared.next().or(self.additional_properties);
        first.into_iter().chain(declared)
    }

    pub fn item(&self, position: usize) -> Option<Id> {
        self.prefix_items.get(position).copied().or(self.items)
    }

    /// The first subschema of a child. A derived schema has no second.
    pub fn child(&self, segment: Segment<'_>) -> Option<Id> {
        match segment {
            Segment::Position(position) => self.item(position),
            Segment::Key(key) => self.member(key).next(),
        }
    }

    /// The subschema of the children of `container` that no other keyword speaks of.
    pub fn unevaluated(&self, container: Node<'_>) -> Option<Id> {
        match container.slot {
            Slot::Object(_) => self.unevaluated_properties,
            Slot::Array(_) => self.unevaluated_items,
            _ => None,
        }
    }

    /// Every subschema directly below this one.
    pub fn successors(&self) -> impl Iterator<Item = Id> {
        let single = [
            self.additional_properties,
            self.unevaluated_properties,
            self.property_names,
            self.items,
            self.unevaluated_items,
            self.contains.map(|contains| contains.item),
        ];
        let patterns = self.pattern_properties.iter().map(|(_, id)| id);
        let listed = self.in_place.iter().chain(&self.prefix_items);
        let listed = listed.chain(self.properties.values()).chain(patterns);
        listed.copied().chain(single.into_iter().flatten())
    }
}

pub(super) fn type_of(value: &Value) -> u8 {
    match value {
        Value::Number(number) if !number.is_f64() => types::INTEGER,
        _ => types::of(value.into()),
    }
}
