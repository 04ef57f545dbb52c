//! Finds where a value departs from a shape, and which branch of a union it was meant for.
//!
//! `jsonschema`'s own errors copy the value into every branch, which takes exponential time on
//! nested enums. This walk visits each value a bounded number of times, and copies nothing.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::mem;

use jsonschema::json::Node as _;

use super::describe::Problem;
use super::document::{Child, EXACT_LIMIT, Node, Slot};
use super::explain::{Fault, Faults};
use super::shape::{ANY, Choice, Id, Shape, parts};

/// How far a value is from a shape. The least is the closest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    faults: u32,
    /// Nulls that would be read as omitted.
    nulls: u32,
    /// Floats that would be read as integers.
    floats: u32,
}

struct Report {
    faults: Faults,
    limit: usize,
    visited: HashSet<(Id, usize)>,
}

pub(super) struct Judge<'a> {
    shapes: &'a [Shape],
    distance: Distance,
    known: HashMap<(Id, usize), Distance>,
    /// Absent while a branch is only being measured.
    report: Option<Report>,
}

impl<'a> Judge<'a> {
    pub fn new(shapes: &'a [Shape]) -> Self {
        Self {
            shapes,
            distance: Distance::default(),
            known: HashMap::new(),
            report: None,
        }
    }

    /// The first `limit` faults, for a value that is known to be invalid.
    #[cold]
    pub fn explain(mut self, id: Id, node: Node<'a>, limit: usize) -> Faults {
        let faults = Faults {
            first: Vec::new(),
            more: false,
        };
        self.report = Some(Report {
            faults,
            limit: limit.max(1),
            visited: HashSet::new(),
        });
        self.check(id, node);
        let faults = self
            .report
            .map(|report| report.faults)
            .filter(|faults| !faults.first.is_empty());
        faults.unwrap_or_else(|| {
            Fault::of_value(node, "as the tool's schema describes".into()).into()
        })
    }

    /// Whether the value is valid as it stands.
    pub fn fits(&mut self, id: Id, node: Node<'a>) -> bool {
        matches!(
            self.measure(id, node),
            Distance {
                faults: 0,
                nulls: 0,
                ..
            }
        )
    }

    /// Whether `value` is a null that stands for leaving out an optional property of `object`.
    pub fn is_omission(
        &mut self,
        object: Id,
        part: &Shape,
        key: Node<'a>,
        value: Node<'a>,
    ) -> bool {
        value.is_null()
            && part
                .properties
                .get(key.text())
                .is_some_and(|&property| !self.fits(property, value))
            && !requires(self.shapes, object, key.text())
    }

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
        let tagged = typed
            .clone()
            .filter(|&id| wrong_tag(shapes, id, node).is_none());
        let viable = tagged
            .clone()
            .filter(|&id| has_right_keys(shapes, id, node));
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

    fn measure(&mut self, id: Id, node: Node<'a>) -> Distance {
        // Only a reference can bring the walk back to a shape, and only contents make that costly.
        let key = (self.shapes[id].is_shared && node.len() > 0).then(|| (id, node.index()));
        if let Some(distance) = key.and_then(|key| self.known.get(&key)) {
            return *distance;
        }
        let outer = (mem::take(&mut self.distance), self.report.take());
        self.check_parts(id, node);
        let distance = self.distance;
        (self.distance, self.report) = outer;
        self.known.extend(key.map(|key| (key, distance)));
        distance
    }

    fn fault(&mut self, node: Node<'a>, problem: Problem<'_>) {
        self.distance.faults = self.distance.faults.saturating_add(1);
        let Some(Report { faults, limit, .. }) = &mut self.report else {
            return;
        };
        if !faults.more {
            let fault = problem.describe(self.shapes, node);
            if !faults
                .first
                .iter()
                .rev()
                .take(64)
                .any(|earlier| earlier.clause == fault.clause)
            {
                faults.more = faults.first.len() >= *limit;
                faults.first.extend((!faults.more).then_some(fault));
            }
        }
    }

    fn check(&mut self, id: Id, node: Node<'a>) {
        let may_recur = self.shapes[id].is_shared && node.len() > 0;
        match &mut self.report {
            _ if id == ANY => {}
            Some(report) if report.faults.more => {}
            Some(report) => {
                if !may_recur || report.visited.insert((id, node.index())) {
                    self.check_parts(id, node);
                }
            }
            None if may_recur => {
                let (inner, total) = (self.measure(id, node), &mut self.distance);
                total.faults = total.faults.saturating_add(inner.faults);
                total.nulls = total.nulls.saturating_add(inner.nulls);
                total.floats = total.floats.saturating_add(inner.floats);
            }
            None => self.check_parts(id, node),
        }
    }

    fn check_parts(&mut self, id: Id, node: Node<'a>) {
        let shapes = self.shapes;
        let is_listed = |values: &Vec<_>| values.iter().any(|value| node.equals_value(value));
        let mut lists = parts(shapes, id).filter_map(|part| part.values.as_ref());
        if !shapes[id].takes_type_of(node) || !lists.all(is_listed) {
            return self.fault(node, Problem::Unlike(id));
        }
        if let (Slot::Float(float), true) = (node.slot, shapes[id].wants_integer()) {
            if float.abs() >= EXACT_LIMIT {
                return self.fault(node, Problem::Inexact);
            }
            self.distance.floats = self.distance.floats.saturating_add(1);
        }
        for &part_id in &shapes[id].parts {
            let part = &shapes[part_id];
            for rule in part.rules.iter().filter(|rule| !rule.holds(node)) {
                self.fault(node, Problem::Rule(rule));
            }
            if let Some(forbidden) = part.not.filter(|&not| self.fits(not, node)) {
                self.fault(node, Problem::Forbidden(forbidden));
            }
            match node.slot {
                Slot::Array(_) => self.check_items(part, node),
                Slot::Object(_) => self.check_members(id, part_id, node),
                _ => {}
            }
            part.choices
                .iter()
                .for_each(|choice| self.check_choice(choice, node));
            self.check_unevaluated(part_id, node);
        }
    }

    fn check_choice(&mut self, choice: &'a Choice, node: Node<'a>) {
        match self.choose(choice, node) {
            Ok(chosen) => self.check(chosen, node),
            Err(problem) => return self.fault(node, problem),
        }
        if let Choice::Union {
            branches,
            is_exclusive: true,
        } = choice
        {
            let shapes = self.shapes;
            let is_viable = |&&id: &&Id| {
                shapes[id].takes_type_of(node)
                    && wrong_tag(shapes, id, node).is_none()
                    && has_right_keys(shapes, id, node)
            };
            let viable = branches.iter().filter(is_viable);
            if viable.clone().count() > 1 && viable.filter(|&&id| self.fits(id, node)).count() > 1 {
                self.fault(node, Problem::Ambiguous(branches));
            }
        }
    }

    fn check_items(&mut self, part: &'a Shape, node: Node<'a>) {
        for (position, item) in node.items().enumerate() {
            self.check(part.item(position).unwrap_or(ANY), item);
        }
        if let Some((wanted, least, most)) = part.contains {
            let count = node.items().filter(|&item| self.fits(wanted, item)).count() as u64;
            if !(least..=most).contains(&count) {
                let bound = if count < least {
                    ("least", least)
                } else {
                    ("most", most)
                };
                self.fault(node, Problem::Contains(wanted, bound.0, bound.1));
            }
        }
    }

    fn check_members(&mut self, id: Id, part_id: Id, node: Node<'a>) {
        let shapes = self.shapes;
        let part = &shapes[part_id];
        for name in part.required.iter().filter(|name| node.get(name).is_none()) {
            self.fault(node, Problem::Missing(name, id));
        }
        for (key, value) in node.members() {
            if let Some(names) = part.names.filter(|&names| !self.fits(names, key)) {
                self.fault(key, Problem::Name(names));
            } else if self.is_omission(id, part, key, value) {
                self.distance.nulls = self.distance.nulls.saturating_add(1);
            } else if is_closed(shapes, part.additional) && part.declared(key).next().is_none() {
                self.fault(key, Problem::Undeclared(&[part_id]));
            } else {
                part.member(key)
                    .for_each(|member| self.check(member, value));
            }
        }
    }

    fn check_unevaluated(&mut self, part: Id, node: Node<'a>) {
        let Some(rest) = self.shapes[part].unevaluated(node) else {
            return;
        };
        let (children, others) = self.unevaluated(part, node);
        for (key, value) in children {
            match key.filter(|_| is_closed(self.shapes, Some(rest))) {
                Some(key) => self.fault(key, Problem::Undeclared(&others)),
                None => self.check(rest, value),
            }
        }
    }
}

fn only(mut ids: impl Iterator<Item = Id>) -> Option<Id> {
    ids.next().filter(|_| ids.next().is_none())
}

fn is_closed(shapes: &[Shape], rest: Option<Id>) -> bool {
    rest.is_some_and(|rest| shapes[rest].kinds == 0)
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

fn requires(shapes: &[Shape], id: Id, name: &str) -> bool {
    parts(shapes, id).any(|part| part.required.iter().any(|required| required == name))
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
