//! Finds where a value departs from a shape.
//!
//! `jsonschema`'s own errors copy the value into every branch, which takes exponential time on
//! nested enums. This walk visits each value a bounded number of times, and copies nothing.

use std::collections::{HashMap, HashSet};
use std::mem;

use jsonschema::json::Node as _;

use super::describe::Problem;
use super::document::{EXACT_LIMIT, Node, Slot};
use super::explain::{Violation, Violations};
use super::shape::{ANY, Choice, Id, Shape, is_closed, parts, requires};

/// How far a value is from a shape. The least is the closest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Distance {
    pub faults: u32,
    /// Nulls that would be read as omitted.
    nulls: u32,
    /// Floats that would be read as integers.
    floats: u32,
}

struct Report {
    faults: Violations,
    limit: usize,
    visited: HashSet<(Id, usize)>,
}

pub(super) struct Judge<'a> {
    pub shapes: &'a [Shape],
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
    pub fn explain(mut self, id: Id, node: Node<'a>, limit: usize) -> Violations {
        let faults = Violations {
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
            Violation::of_value(node, "as the tool's schema describes".into()).into()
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

    pub fn measure(&mut self, id: Id, node: Node<'a>) -> Distance {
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
            && self.fits_several(branches, node)
        {
            self.fault(node, Problem::Ambiguous(branches));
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
