//! What a schema may want at one place in the arguments, where unions leave several possibilities.
//!
//! The matcher picks the one branch that fits best. That is not enough to tell what a value
//! becomes, because serde takes the first variant that decodes, and it cannot help with arguments
//! that fit no branch yet. So this keeps every possibility. Whatever is not understood counts as
//! taking anything, which can only cost a repair or a merge, and never causes one.

use std::borrow::Cow;
use std::collections::HashSet;

use jsonschema::JsonType;
use serde_json::{Map, Value};

use super::graph::{ANY, Graph, Id, ROOT, SchemaNode, types};
use crate::format::Format;
use crate::json::{Node, Segment, Slot};

/// What an object has under some key, as far as it tells variants apart.
pub enum Sent<'a> {
    /// The object lacks the key.
    Nothing,
    /// A string, which may be a tag.
    String(Cow<'a, str>),
    /// Any other value.
    Other,
}

impl<'a> Sent<'a> {
    fn in_node(object: Node<'a>, name: &str) -> Self {
        match object.get(name) {
            Some(value) if value.is_string() => Self::String(value.text().into()),
            Some(_) => Self::Other,
            None => Self::Nothing,
        }
    }

    fn in_members(members: &'a Map<String, Value>, name: &str) -> Self {
        match members.get(name) {
            Some(Value::String(text)) => Self::String(text.into()),
            Some(_) => Self::Other,
            None => Self::Nothing,
        }
    }
}

/// The subschemas that may apply at one place in the arguments.
#[derive(Clone)]
pub struct ExpectedTypes<'g> {
    graph: &'g Graph,
    /// Borrowed at the root, so that a call with nothing to look into allocates nothing.
    ids: Cow<'static, [Id]>,
    types: u8,
    /// The variants that the object at this place cannot be.
    ruled_out: HashSet<Id>,
}

/// The format that a string or a number is decoded in.
pub(super) struct Formatted {
    pub format: Format,
    /// Whether it is a variant of an untagged enum, and a later variant could take the value too.
    pub has_fallback: bool,
}

impl<'g> ExpectedTypes<'g> {
    pub(super) fn root(graph: &'g Graph) -> Self {
        Self {
            graph,
            ids: Cow::Borrowed(&[ROOT]),
            types: graph[ROOT].types,
            ruled_out: HashSet::new(),
        }
    }

    /// What is expected of one value of a document.
    pub(super) fn at(graph: &'g Graph, node: Node<'_>) -> Self {
        let mut expected = Self::root(graph);
        for step in node.path() {
            expected = expected
                .narrowed_to_node(step.container)
                .child(step.segment);
        }
        expected
    }

    /// Whether one of the possibilities takes any value, so that nothing is known below it.
    pub fn is_unconstrained(&self) -> bool {
        self.ids.contains(&ANY)
    }

    /// Whether a value of this type may stand here.
    pub fn takes(&self, json_type: JsonType) -> bool {
        self.types & types::of(json_type) != 0
    }

    /// Whether this string may stand here, going by types and listed values.
    pub fn takes_string(&self, text: &str) -> bool {
        fn takes(graph: &Graph, id: Id, text: &str) -> bool {
            graph[id].takes(types::STRING)
                && graph.lists(id, |value| value == text)
                && graph
                    .unions(id)
                    .all(|union| union.iter().any(|&id| takes(graph, id, text)))
        }
        self.types & types::STRING != 0 && self.ids.iter().any(|&id| takes(self.graph, id, text))
    }

    /// Rules out the variants that an object's tags and missing keys speak against, unless that is
    /// all of them. A closed variant is also ruled out if it lacks one of `keys`.
    pub fn narrowed_to<'a>(mut self, sent: impl Fn(&str) -> Sent<'a>, keys: &[&str]) -> Self {
        let graph = self.graph;
        let mut pending = vec![&*self.ids];
        while let Some(variants) = pending.pop() {
            if variants.len() > 1
                && variants
                    .iter()
                    .any(|&id| is_possible(graph, id, &sent, keys))
            {
                let impossible = variants
                    .iter()
                    .filter(|&&id| !is_possible(graph, id, &sent, keys));
                self.ruled_out.extend(impossible);
            }
            let left = variants.iter().filter(|id| !self.ruled_out.contains(id));
            pending.extend(left.flat_map(|&id| graph.unions(id)));
        }
        self
    }

    /// serde ignores the keys that a variant lacks, so they rule nothing out here.
    pub(super) fn narrowed_to_node(self, node: Node<'_>) -> Self {
        if !matches!(node.slot, Slot::Object(_)) {
            return self;
        }
        self.narrowed_to(|name| Sent::in_node(node, name), &[])
    }

    /// The same for an object that is a `Value`.
    pub(super) fn narrowed_to_members(self, members: &Map<String, Value>) -> Self {
        self.narrowed_to(|name| Sent::in_members(members, name), &[])
    }

    /// A subschema that stands for this place, unless anything may be here.
    pub(super) fn place(&self) -> Option<Id> {
        self.ids.first().copied().filter(|&id| id != ANY)
    }

    /// Whether every possibility passes a test.
    pub(super) fn all(&self, test: impl Fn(&SchemaNode) -> bool) -> bool {
        self.ids.iter().all(|&id| test(&self.graph[id]))
    }

    /// Whether an array here is sure to be a set.
    pub(super) fn is_set(&self) -> bool {
        let arrays = self.variants(types::ARRAY);
        !arrays.is_empty()
            && arrays
                .iter()
                .all(|&id| self.graph.parts(id).any(SchemaNode::wants_unique_items))
    }

    /// The subschema of an object here, if only one is possible.
    pub(super) fn only_object(&self) -> Option<&'g SchemaNode> {
        let mut objects = self.variants(types::OBJECT);
        objects.retain(|id| !self.ruled_out.contains(id));
        match objects[..] {
            [only] => Some(&self.graph[only]),
            _ => None,
        }
    }

    /// For each field whose default is unknown: its name, its subschema and each likely value.
    pub(super) fn unknown_defaults(&self) -> Vec<(&'g str, Id, Value)> {
        let Some(object) = self.only_object() else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for (name, &id) in &object.properties {
            if self.graph[id].has_unknown_default() {
                let guesses = self.graph[id].likely_defaults().into_iter();
                found.extend(guesses.map(|guess| (name.as_str(), id, guess)));
            }
        }
        found
    }

    /// What is expected of an array's item.
    pub fn item(&self, position: usize) -> Self {
        self.child(Segment::Position(position))
    }

    /// What is expected of the value under a key.
    pub fn member(&self, key: &str) -> Self {
        self.child(Segment::Key(key))
    }

    pub(super) fn child(&self, segment: Segment<'_>) -> Self {
        let mut ids = Vec::new();
        let types = self.child_in_any(&self.ids, segment, &mut ids);
        if types.is_none() {
            ids.push(ANY);
        }
        ids.sort_unstable();
        ids.dedup();
        Self {
            graph: self.graph,
            ids: ids.into(),
            types: types.unwrap_or(types::ALL),
            ruled_out: HashSet::new(),
        }
    }

    /// Adds to `found` the subschemas that the variants give to a child. Returns the child's types,
    /// or `None` if one of the variants does not constrain it.
    fn child_in_any(
        &self,
        variants: &[Id],
        segment: Segment<'_>,
        found: &mut Vec<Id>,
    ) -> Option<u8> {
        let container = match segment {
            Segment::Position(_) => types::ARRAY,
            Segment::Key(_) => types::OBJECT,
        };
        let mut types = Some(0);
        for &id in variants {
            if self.graph[id].takes(container) && !self.ruled_out.contains(&id) {
                let own = self.child_in(id, segment, found);
                types = types.zip(own).map(|(types, own)| types | own);
            }
        }
        types
    }

    /// The same for one variant, all of whose parts and unions apply.
    fn child_in(&self, id: Id, segment: Segment<'_>, found: &mut Vec<Id>) -> Option<u8> {
        let graph = self.graph;
        let before = found.len();
        for part in graph.parts(id) {
            match segment {
                Segment::Position(position) => found.extend(part.item(position)),
                Segment::Key(key) => found.extend(part.member(key)),
            }
        }
        let mut types = found[before..]
            .iter()
            .map(|&child| graph[child].types)
            .reduce(|all, own| all & own);
        for branches in graph.unions(id) {
            if let Some(own) = self.child_in_any(branches, segment, found) {
                types = Some(types.unwrap_or(types::ALL) & own);
            }
        }
        if types.is_some() {
            return types;
        }
        // A variant that does not declare the child leaves it to `unevaluated…`.
        let rest = graph.parts(id).find_map(|part| match segment {
            Segment::Position(_) => part.unevaluated_items,
            Segment::Key(_) => part.unevaluated_properties,
        })?;
        found.push(rest);
        Some(graph.types_of(&found[before..]))
    }

    /// Whether any of the possibilities holds something at or below this place.
    pub(super) fn holds(&self, what: u8) -> bool {
        self.ids.iter().any(|&id| self.graph[id].holds(what))
    }

    /// Every possibility that takes one of `wanted`, with unions spelt out.
    pub(super) fn variants(&self, wanted: u8) -> Vec<Id> {
        self.ids
            .iter()
            .flat_map(|&id| variants(self.graph, id, wanted))
            .collect()
    }

    /// The format that a string or a number of type `own` is surely decoded in.
    ///
    /// Within a union the first variant that can take it decides, as in serde: `Uuid | String`
    /// reads a UUID as one, and `String | Uuid` never does. A number counts as its text too, since
    /// a decimal is handed over as text. Separate possibilities must all agree.
    pub(super) fn formatted(&self, text: &str, own: u8) -> Option<Formatted> {
        let graph = self.graph;
        let mut found: Option<Formatted> = None;
        for &id in self.ids.iter().filter(|&&id| graph[id].takes(own)) {
            let mut variants = variants(graph, id, own | types::STRING)
                .into_iter()
                .filter(|&id| may_take(graph, id, text));
            let Some(id) = variants.next() else { continue };
            let format = graph[id].format?;
            let mut has_fallback = variants.next().is_some();
            match found {
                Some(earlier) if earlier.format != format => return None,
                Some(earlier) => has_fallback |= earlier.has_fallback,
                None => {}
            }
            found = Some(Formatted {
                format,
                has_fallback,
            });
        }
        found
    }
}

/// Whether an object's tags and keys allow it to be this variant.
fn is_possible<'a>(graph: &Graph, id: Id, sent: impl Fn(&str) -> Sent<'a>, keys: &[&str]) -> bool {
    graph[id].takes(types::OBJECT)
        && graph[id]
            .tags
            .iter()
            .all(|(name, tag)| match (sent(name), tag) {
                (Sent::String(sent), Value::String(tag)) => sent == *tag,
                _ => true,
            })
        && graph
            .required(id)
            .all(|name| !matches!(sent(name), Sent::Nothing))
        && graph
            .closed_parts(id)
            .all(|part| keys.iter().all(|key| part.declares(key)))
}

/// Whether a variant's listed values and format leave room for a string or a number.
fn may_take(graph: &Graph, id: Id, text: &str) -> bool {
    if let Some(values) = graph.listed_values(id)
        && !values
            .iter()
            .any(|value| value == text || value.is_number())
    {
        return false;
    }
    graph[id]
        .format
        .is_none_or(|format| format.has_unknown_spellings() || format.read(text).is_some())
}

/// The variants of a subschema that take one of `wanted`, in order.
fn variants(graph: &Graph, id: Id, wanted: u8) -> Vec<Id> {
    match graph.unions(id).next() {
        _ if !graph[id].takes(wanted) => Vec::new(),
        Some(branches) if graph[id].format.is_none() => branches
            .iter()
            .flat_map(|&id| variants(graph, id, wanted))
            .collect(),
        _ => vec![id],
    }
}
