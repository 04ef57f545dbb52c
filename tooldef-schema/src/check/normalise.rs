//! Finds what has one meaning but another spelling: `7.0` for `7`, `null` for nothing, and an
//! omitted field for its default.

use std::collections::HashSet;

use serde_json::Value;

use super::graph::{ANY, Graph, Id, ROOT, SchemaNode};
use super::matcher::Matcher;
use crate::json::{Document, MAX_EXACT_FLOAT, Node, Slot, is_whole};

/// What a walk looks for. Every pass finds the whole floats that stand for integers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    Integers,
    DropNulls,
    FillDefaults,
}

/// Changes to a document, by the index of their slots.
#[derive(Default)]
pub(super) struct Edits<'a> {
    pub integers: Vec<(usize, Slot)>,
    /// Whether a float that is too large to be exact stands where an integer is wanted.
    pub is_inexact: bool,
    pub omissions: Vec<usize>,
    /// An object, and a property that it lacks.
    pub defaults: Vec<(usize, &'a str, &'a SchemaNode)>,
}

pub(super) fn edits<'g>(graph: &'g Graph, root: Node<'_>, pass: Pass) -> Edits<'g> {
    let mut walk = Walk {
        graph,
        matcher: Matcher::new(graph),
        pass,
        visited: HashSet::new(),
        edits: Edits::default(),
    };
    walk.visit(ROOT, root);
    walk.edits
}

/// Valid arguments, with the default of each omitted field that `is_wanted`.
pub(super) fn with_defaults(
    graph: &Graph,
    document: &Document,
    is_wanted: impl Fn(&SchemaNode) -> bool,
) -> Value {
    let mut defaults = edits(graph, document.root(), Pass::FillDefaults).defaults;
    defaults.retain(|(.., field)| is_wanted(field));
    defaults.sort_by_key(|&(object, ..)| object);
    document.root().to_value_with(&|node, map| {
        let first = defaults.partition_point(|&(object, ..)| object < node.index());
        for &(object, name, field) in &defaults[first..] {
            if object != node.index() {
                break;
            }
            map.extend(field.default.clone().map(|value| (name.to_owned(), value)));
        }
    })
}

struct Walk<'a, 'g> {
    graph: &'g Graph,
    matcher: Matcher<'a>,
    pass: Pass,
    visited: HashSet<(Id, usize)>,
    edits: Edits<'g>,
}

impl<'a, 'g: 'a> Walk<'a, 'g> {
    fn visit(&mut self, id: Id, node: Node<'a>) {
        let graph = self.graph;
        let schema = &graph[id];
        if id == ANY || !may_change(node) {
            return;
        }
        if let Slot::Float(float) = *node.slot
            && schema.wants_integer()
        {
            return self.read_as_integer(node, float);
        }
        if schema.is_revisited && node.len() > 0 && !self.visited.insert((id, node.index())) {
            return;
        }
        for &part_id in &schema.parts {
            let part = &graph[part_id];
            if let Slot::Object(_) = node.slot {
                self.visit_members(id, part_id, node);
            }
            for (position, item) in node.items().enumerate() {
                self.visit(part.item(position).unwrap_or(ANY), item);
            }
            if let Some(rest) = part.unevaluated(node)
                && graph[rest].types != 0
            {
                for (_, value) in self.matcher.unevaluated(part_id, node).0 {
                    self.visit(rest, value);
                }
            }
            for applicator in &part.applicators {
                if let Ok(chosen) = self.matcher.choose(applicator, node) {
                    self.visit(chosen, node);
                }
            }
        }
    }

    fn read_as_integer(&mut self, node: Node<'a>, float: f64) {
        if float.abs() >= MAX_EXACT_FLOAT {
            self.edits.is_inexact = true;
            return;
        }
        let integer = if float < 0.0 {
            Slot::Negative(float as i64)
        } else {
            Slot::Unsigned(float as u64)
        };
        self.edits.integers.push((node.index(), integer));
    }

    fn visit_members(&mut self, id: Id, part_id: Id, node: Node<'a>) {
        let graph = self.graph;
        let part = &graph[part_id];
        for (key, value) in node.members() {
            if may_change(value) {
                for member in part.member(key.text()) {
                    self.visit(member, value);
                }
            } else if self.pass == Pass::DropNulls
                && self.matcher.is_omission(id, part, key.text(), value)
            {
                self.edits.omissions.push(value.index());
            }
        }
        if self.pass == Pass::FillDefaults {
            for (name, &property) in &part.properties {
                let field = &graph[property];
                let has_default = field.default.as_ref().is_some_and(|value| !value.is_null());
                if has_default && node.get(name).is_none() {
                    self.edits.defaults.push((node.index(), name, field));
                }
            }
        }
    }
}

#[inline]
fn may_change(node: Node<'_>) -> bool {
    match *node.slot {
        Slot::Float(float) => is_whole(float),
        Slot::Array(_) | Slot::Object(_) => true,
        _ => false,
    }
}
