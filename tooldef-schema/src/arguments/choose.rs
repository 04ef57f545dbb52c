//! Decides which of a schema's alternatives a value is meant for.

use std::cmp::Reverse;

use jsonschema::json::Node as _;

use super::describe::Problem;
use super::document::{Child, Node};
use super::judge::{Distance, Judge};
use super::shape::{ANY, Choice, Id, Shape, is_closed, parts, requires};

impl<'a> Judge<'a> {
    /// The shape that a choice comes to for this value.
    pub fn choose(&mut self, choice: &'a Choice, node: Node<'a>) -> Result<Id, Problem<'a>> {
        match choice {
            Choice::Union { branches, .. } => self.branch(branches, node),
            Choice::If { test, then, .. } if self.fits(*test, node) => Ok(*then),
            Choice::If { otherwise, .. } => Ok(*otherwise),
            Choice::WithKey { key, then } => Ok(node.get(key).map_or(ANY, |_| *then)),
        }
    }

    /// The branch that fits with the least reading into the value, or else the one that was meant.
    fn branch(&mut self, branches: &'a [Id], node: Node<'a>) -> Result<Id, Problem<'a>> {
        let shapes = self.shapes;
        let typed = branches
            .iter()
            .copied()
            .filter(|&id| shapes[id].takes_type_of(node));
        let viable = viable(shapes, branches, node);
        if let Some(id) = only(viable.clone()).filter(|_| node.len() > 0) {
            return Ok(id);
        }
        let closest = viable.map(|id| (self.measure(id, node), id)).min();
        if let Some((Distance { faults: 0, .. }, id)) = closest {
            return Ok(id);
        }

        let lists_values = |id| parts(shapes, id).any(|part| part.values.is_some());
        if typed.clone().all(lists_values) {
            return Err(Problem::NoBranch(branches));
        } else if let Some(id) = only(typed.clone()) {
            return Ok(id);
        }
        let has_tag = |id: Id, name| shapes[id].tags.iter().any(|(tag, _)| tag == name);
        let mut tags = typed.clone().take(1).flat_map(|id| &shapes[id].tags);
        let tag = tags.find(|(name, _)| {
            typed.clone().all(|id| has_tag(id, name))
                && typed.clone().all(|id| match node.get(name) {
                    Some(_) => wrong_tag(shapes, id, node) == Some(name),
                    None => requires(shapes, id, name),
                })
        });
        if let Some((name, _)) = tag.filter(|_| node.as_object().is_some()) {
            return Err(Problem::Tag(name, branches));
        }
        let rank = |id| {
            let known = node
                .members()
                .filter(|&(key, _)| declares(shapes, id, key))
                .count();
            (
                wrong_tag(shapes, id, node).is_some(),
                Reverse(known),
                self.measure(id, node),
                id,
            )
        };
        match typed.map(rank).min() {
            Some((_, Reverse(known), _, id)) if known > 0 || has_required(shapes, id, node) => {
                Ok(id)
            }
            _ => Err(Problem::NoBranch(branches)),
        }
    }

    /// The shapes that apply to a value beside `id`'s own, unless a union leaves that open.
    fn applying(&mut self, id: Id, node: Node<'a>, found: &mut Vec<Id>) -> Option<()> {
        let shapes = self.shapes;
        for &part in &shapes[id].parts {
            if found.contains(&part) {
                continue;
            }
            found.push(part);
            for choice in &shapes[part].choices {
                let chosen = self.choose(choice, node).ok()?;
                self.applying(chosen, node, found)?;
                let others = match choice {
                    Choice::Union {
                        branches,
                        is_exclusive: false,
                    } => branches.as_slice(),
                    Choice::If { test, .. } => std::slice::from_ref(test),
                    _ => &[],
                };
                for &other in others {
                    if self.fits(other, node) {
                        self.applying(other, node, found)?;
                    }
                }
            }
        }
        Some(())
    }

    /// The children that no keyword but `unevaluated…` speaks of, and the shapes that were asked.
    pub fn unevaluated(&mut self, id: Id, node: Node<'a>) -> (Vec<Child<'a>>, Vec<Id>) {
        let (shapes, mut others) = (self.shapes, Vec::new());
        let takes_rest = |&other: &Id| other != id && shapes[other].unevaluated(node).is_some();
        if self.applying(id, node, &mut others).is_none() || others.iter().any(takes_rest) {
            return (Vec::new(), others);
        }
        let mut covers = |shape: &Shape, position, (key, value): Child<'a>| match key {
            Some(key) => shape.member(key).next().is_some(),
            None => {
                shape.item(position).is_some()
                    || shape
                        .contains
                        .is_some_and(|(wanted, ..)| self.fits(wanted, value))
            }
        };
        let left = node.children().enumerate().filter(|&(position, child)| {
            !others
                .iter()
                .any(|&other| covers(&shapes[other], position, child))
        });
        (left.map(|(_, child)| child).collect(), others)
    }

    pub fn fits_several(&mut self, branches: &[Id], node: Node<'a>) -> bool {
        let viable = viable(self.shapes, branches, node);
        viable.clone().count() > 1 && viable.filter(|&id| self.fits(id, node)).count() > 1
    }
}

/// The branches that the value's type, tags and keys allow, with no look at what lies deeper.
fn viable(shapes: &[Shape], branches: &[Id], node: Node<'_>) -> impl Iterator<Item = Id> + Clone {
    branches.iter().copied().filter(move |&id| {
        shapes[id].takes_type_of(node)
            && wrong_tag(shapes, id, node).is_none()
            && has_right_keys(shapes, id, node)
    })
}

fn only(mut ids: impl Iterator<Item = Id>) -> Option<Id> {
    ids.next().filter(|_| ids.next().is_none())
}

fn declares(shapes: &[Shape], id: Id, key: Node<'_>) -> bool {
    requires(shapes, id, key.text())
        || parts(shapes, id).any(|part| part.declared(key).next().is_some())
}

/// The tag by which `node` says that it is not of this shape.
fn wrong_tag<'s>(shapes: &'s [Shape], id: Id, node: Node<'_>) -> Option<&'s String> {
    shapes[id].tags.iter().find_map(|(name, tag)| {
        let sent = node.get(name)?;
        let is_omitted = sent.is_null() && !requires(shapes, id, name);
        (!is_omitted && !sent.equals_value(tag)).then_some(name)
    })
}

fn has_required(shapes: &[Shape], id: Id, node: Node<'_>) -> bool {
    let mut required = parts(shapes, id).flat_map(|part| &part.required);
    node.as_object().is_none() || required.all(|name| node.get(name).is_some())
}

fn has_right_keys(shapes: &[Shape], id: Id, node: Node<'_>) -> bool {
    let mut closed = parts(shapes, id).filter(|part| is_closed(shapes, part.additional));
    has_required(shapes, id, node)
        && closed.all(|part| {
            node.members()
                .all(|(key, _)| part.declared(key).next().is_some())
        })
}
