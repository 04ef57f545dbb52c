//! Finds what has one meaning but another spelling: `7.0` for `7`, `null` for nothing, a default.

use std::collections::HashSet;

use serde_json::Value;

use super::document::{EXACT_LIMIT, Node, Slot, is_whole};
use super::judge::Judge;
use super::shape::{ANY, Id, ROOT, Shape};

/// What to look for besides whole floats.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Also {
    Nothing,
    Nulls,
    Defaults,
}

/// Changes to a document, by the index of their slots.
#[derive(Default)]
pub(super) struct Edits<'s> {
    pub integers: Vec<(usize, Slot)>,
    /// Whether a float that is too large to be exact stands where an integer is wanted.
    pub is_inexact: bool,
    pub omissions: Vec<usize>,
    /// An object, and a property that it lacks.
    pub defaults: Vec<(usize, &'s str, &'s Value)>,
}

pub(super) fn edits<'a, 's: 'a>(shapes: &'s [Shape], root: Node<'a>, also: Also) -> Edits<'s> {
    let judge = Judge::new(shapes);
    let mut walk = Walk {
        shapes,
        judge,
        also,
        visited: HashSet::new(),
        edits: Edits::default(),
    };
    walk.visit(ROOT, root);
    walk.edits
}

struct Walk<'a, 's> {
    shapes: &'s [Shape],
    judge: Judge<'a>,
    also: Also,
    visited: HashSet<(Id, usize)>,
    edits: Edits<'s>,
}

impl<'a, 's: 'a> Walk<'a, 's> {
    fn visit(&mut self, id: Id, node: Node<'a>) {
        let shapes = self.shapes;
        let shape = &shapes[id];
        if id == ANY || !may_change(node) {
            return;
        }
        if let (Slot::Float(float), true) = (*node.slot, shape.wants_integer()) {
            return self.read_as_integer(node, float);
        }
        if shape.is_shared && node.len() > 0 && !self.visited.insert((id, node.index())) {
            return;
        }
        for &part in &shape.parts {
            match node.slot {
                Slot::Object(_) => self.visit_members(id, part, node),
                _ => {
                    for (position, item) in node.items().enumerate() {
                        self.visit(shapes[part].item(position).unwrap_or(ANY), item);
                    }
                }
            }
            if let Some(rest) = shapes[part]
                .unevaluated(node)
                .filter(|&rest| shapes[rest].kinds != 0)
            {
                for (_, value) in self.judge.unevaluated(part, node).0 {
                    self.visit(rest, value);
                }
            }
            for choice in &shapes[part].choices {
                if let Ok(chosen) = self.judge.choose(choice, node) {
                    self.visit(chosen, node);
                }
            }
        }
    }

    fn read_as_integer(&mut self, node: Node<'a>, float: f64) {
        if float.abs() >= EXACT_LIMIT {
            self.edits.is_inexact = true;
        } else if float < 0.0 {
            self.edits
                .integers
                .push((node.index(), Slot::Negative(float as i64)));
        } else {
            self.edits
                .integers
                .push((node.index(), Slot::Unsigned(float as u64)));
        }
    }

    fn visit_members(&mut self, id: Id, part_id: Id, node: Node<'a>) {
        let shapes = self.shapes;
        let part = &shapes[part_id];
        for (key, value) in node.members() {
            if may_change(value) {
                part.member(key)
                    .for_each(|member| self.visit(member, value));
            } else if self.also == Also::Nulls && self.judge.is_omission(id, part, key, value) {
                self.edits.omissions.push(value.index());
            }
        }
        if self.also == Also::Defaults {
            for (name, &property) in &part.properties {
                if let Some(default) = &shapes[property].default
                    && !default.is_null()
                    && node.get(name).is_none()
                {
                    self.edits.defaults.push((node.index(), name, default));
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
