//! Finds where a value departs from a schema, and which branch of a union it was meant for.
//!
//! `jsonschema`'s own errors copy the value into every branch, which takes exponential time on
//! nested enums, and they do not say which branch was meant. This walk visits each value a bounded
//! number of times, and copies nothing. It has two modes: it scores a value against a branch, or
//! it reports the violations on the branches that scored best.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::mem;

use jsonschema::json::Node as _;

use super::describe::Problem;
use super::graph::{ANY, Applicator, Contains, Graph, Id, ROOT, SchemaNode};
use crate::json::{Child, MAX_EXACT_FLOAT, Node, Segment, Slot, Violation, Violations};

/// Several subschemas can find the same fault, which is listed once. Describing one takes a pass
/// over the document, so only this many are described for each that may be listed.
const MAX_DESCRIBED_PER_VIOLATION: usize = 8;

/// The first violations in arguments that are known to be invalid.
#[cold]
pub(super) fn explain(graph: &Graph, root: Node<'_>, limit: usize) -> Violations {
    // A null that stands for "left out" is not the model's fault, unless nothing else is wrong.
    let found = [true, false].into_iter().find_map(|omits_nulls| {
        let mut matcher = Matcher::new(graph);
        matcher.omits_nulls = omits_nulls;
        matcher.violations(ROOT, root, limit)
    });
    found.unwrap_or_else(|| {
        debug_assert!(
            !graph.is_complete || super::validator::undecided_match(root.document).is_some(),
            "jsonschema refused arguments in which the matcher finds no fault"
        );
        Violation::of_value(root, "as the tool's schema describes".into()).into()
    })
}

/// How far a value is from a subschema. The lowest score is the closest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    faults: u32,
    /// Nulls that would be read as omitted.
    nulls: u32,
    /// Floats that JSON Schema counts as integers, but that are too large to stand for just one.
    inexact: u32,
    /// Floats that would be read as integers.
    floats: u32,
}

impl Score {
    fn add(&mut self, other: Self) {
        self.faults = self.faults.saturating_add(other.faults);
        self.nulls = self.nulls.saturating_add(other.nulls);
        self.inexact = self.inexact.saturating_add(other.inexact);
        self.floats = self.floats.saturating_add(other.floats);
    }
}

#[derive(Default)]
struct Report {
    /// Each with the index of its node.
    listed: Vec<(usize, Violation)>,
    limit: usize,
    described: usize,
    has_more: bool,
    visited: HashSet<(Id, usize)>,
}

impl Report {
    fn add(&mut self, index: usize, violation: Violation) {
        self.described += 1;
        let mut recent = self.listed.iter().rev().take(64);
        if recent.any(|(earlier, known)| *earlier == index && known.clause == violation.clause) {
            self.has_more = self.described / MAX_DESCRIBED_PER_VIOLATION >= self.limit;
        } else if self.listed.len() < self.limit {
            self.listed.push((index, violation));
        } else {
            self.has_more = true;
        }
    }
}

pub(super) struct Matcher<'a> {
    graph: &'a Graph,
    omits_nulls: bool,
    /// Whether it looks only at what serde is sure to check: types, tags and missing fields.
    is_by_shape: bool,
    /// The score so far of the value that is being scored.
    score: Score,
    known: HashMap<(Id, usize), Score>,
    /// Absent while a branch is only being scored.
    report: Option<Box<Report>>,
}

impl<'a> Matcher<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            omits_nulls: true,
            is_by_shape: false,
            score: Score::default(),
            known: HashMap::new(),
            report: None,
        }
    }

    pub fn by_shape(graph: &'a Graph) -> Self {
        Self {
            is_by_shape: true,
            ..Self::new(graph)
        }
    }

    /// The first `limit` violations of a subschema, if there are any.
    pub fn violations(mut self, id: Id, root: Node<'a>, limit: usize) -> Option<Violations> {
        self.report = Some(Box::new(Report {
            limit: limit.max(1),
            ..Report::default()
        }));
        self.check(id, root);
        let report = self.report.filter(|report| !report.listed.is_empty())?;
        Some(Violations {
            first: report
                .listed
                .into_iter()
                .map(|(_, violation)| violation)
                .collect(),
            more: report.has_more,
        })
    }

    /// Whether `jsonschema` would take the value as it stands.
    pub fn fits(&mut self, id: Id, node: Node<'a>) -> bool {
        let score = self.score(id, node);
        score.faults == 0 && score.nulls == 0
    }

    /// Whether `value` is a null that stands for leaving out an optional property of `object`.
    pub fn is_omission(
        &mut self,
        object: Id,
        part: &SchemaNode,
        key: &str,
        value: Node<'a>,
    ) -> bool {
        self.omits_nulls
            && value.is_null()
            && part
                .properties
                .get(key)
                .is_some_and(|&property| !self.fits(property, value))
            && !self.graph.requires(object, key)
    }

    /// The key under which a result is kept, if working it out again could take exponential time.
    /// A union scores a value against its branches and then checks the best, so without this the
    /// work would double at each union within a union.
    fn memo_key(&self, id: Id, node: Node<'a>) -> Option<(Id, usize)> {
        let schema = &self.graph[id];
        let is_costly = schema.has_nested_applicators || (schema.is_revisited && node.len() > 0);
        is_costly.then(|| (id, node.index()))
    }

    fn score(&mut self, id: Id, node: Node<'a>) -> Score {
        let key = self.memo_key(id, node);
        if let Some(score) = key.and_then(|key| self.known.get(&key)) {
            return *score;
        }
        let outer_score = mem::take(&mut self.score);
        let report = self.report.take();
        self.check_parts(id, node);
        self.report = report;
        let score = mem::replace(&mut self.score, outer_score);
        if let Some(key) = key {
            self.known.insert(key, score);
        }
        score
    }

    fn fault(&mut self, node: Node<'a>, problem: Problem<'_>) {
        self.score.faults = self.score.faults.saturating_add(1);
        if let Some(report) = &mut self.report
            && !report.has_more
        {
            report.add(node.index(), problem.describe(self.graph, node));
        }
    }

    fn check(&mut self, id: Id, node: Node<'a>) {
        let key = self.memo_key(id, node);
        match &mut self.report {
            _ if id == ANY => {}
            Some(report) => {
                if !report.has_more && key.is_none_or(|key| report.visited.insert(key)) {
                    self.check_parts(id, node);
                }
            }
            None if key.is_some() => {
                let score = self.score(id, node);
                self.score.add(score);
            }
            None => self.check_parts(id, node),
        }
    }

    fn check_parts(&mut self, id: Id, node: Node<'a>) {
        if !self.check_type(id, node) {
            return;
        }
        let graph = self.graph;
        for &part_id in &graph[id].parts {
            let part = &graph[part_id];
            for assertion in &part.assertions {
                if !self.is_by_shape && !assertion.holds(node) {
                    self.fault(node, Problem::Assertion(assertion));
                }
            }
            if let Some(forbidden) = part.not
                && !self.is_by_shape
                && self.fits(forbidden, node)
            {
                self.fault(node, Problem::Forbidden(forbidden));
            }
            match node.slot {
                Slot::Array(_) => self.check_items(part, node),
                Slot::Object(_) => self.check_members(id, part_id, node),
                _ => {}
            }
            for applicator in &part.applicators {
                self.check_applicator(applicator, node);
            }
            self.check_unevaluated(part_id, node);
        }
    }

    /// Returns whether the other keywords are worth checking.
    fn check_type(&mut self, id: Id, node: Node<'a>) -> bool {
        let graph = self.graph;
        if !graph[id].takes_type_of(node) || !graph.lists(id, |value| node.equals_value(value)) {
            self.fault(node, Problem::WrongTypeOrValue(id));
            return false;
        }
        if let Slot::Float(float) = node.slot
            && graph[id].wants_integer()
        {
            if self.is_by_shape {
                self.fault(node, Problem::Inexact);
            } else if float.abs() < MAX_EXACT_FLOAT {
                self.score.floats = self.score.floats.saturating_add(1);
            } else if self.report.is_none() {
                self.score.inexact = self.score.inexact.saturating_add(1);
            } else {
                self.fault(node, Problem::Inexact);
                return false;
            }
        }
        true
    }

    fn check_applicator(&mut self, applicator: &'a Applicator, node: Node<'a>) {
        match self.choose(applicator, node) {
            Ok(chosen) => self.check(chosen, node),
            Err(problem) => return self.fault(node, problem),
        }
        if let Applicator::Union {
            branches,
            is_exclusive: true,
        } = applicator
            && self.fits_several(branches, node)
        {
            self.fault(node, Problem::Ambiguous(branches));
        }
    }

    fn check_items(&mut self, part: &'a SchemaNode, node: Node<'a>) {
        for (position, item) in node.items().enumerate() {
            self.check(part.item(position).unwrap_or(ANY), item);
        }
        if let Some(Contains { item, min, max }) = part.contains {
            let mut count = 0;
            for each in node.items() {
                count += u64::from(self.fits(item, each));
            }
            if count < min {
                self.fault(node, Problem::Contains(item, "least", min));
            } else if count > max {
                self.fault(node, Problem::Contains(item, "most", max));
            }
        }
    }

    fn check_members(&mut self, id: Id, part_id: Id, node: Node<'a>) {
        let graph = self.graph;
        let part = &graph[part_id];
        for name in part.required.iter().filter(|name| node.get(name).is_none()) {
            self.fault(node, Problem::Missing(name, id));
        }
        for (key, value) in node.members() {
            if self.is_by_shape && part.ignores(graph, key.text()) {
                continue;
            }
            if let Some(names) = part.property_names
                && !self.fits(names, key)
            {
                self.fault(key, Problem::Name(names));
            } else if self.is_omission(id, part, key.text(), value) {
                self.score.nulls = self.score.nulls.saturating_add(1);
            } else if graph.is_closed(part.additional_properties) && !part.declares(key.text()) {
                self.fault(key, Problem::Undeclared(&[part_id]));
            } else {
                for member in part.member(key.text()) {
                    self.check(member, value);
                }
            }
        }
    }

    fn check_unevaluated(&mut self, part: Id, node: Node<'a>) {
        let Some(rest) = self.graph[part].unevaluated(node) else {
            return;
        };
        if self.is_by_shape {
            return;
        }
        let (children, applying) = self.unevaluated(part, node);
        for (key, value) in children {
            match key {
                Some(key) if self.graph.is_closed(Some(rest)) => {
                    self.fault(key, Problem::Undeclared(&applying))
                }
                _ => self.check(rest, value),
            }
        }
    }

    /// The subschema that an applicator comes to for this value.
    pub fn choose(
        &mut self,
        applicator: &'a Applicator,
        node: Node<'a>,
    ) -> Result<Id, Problem<'a>> {
        match applicator {
            Applicator::Union { branches, .. } => match self.fitting_branch(branches, node) {
                Some(id) => Ok(id),
                None => self.meant_branch(branches, node),
            },
            Applicator::If { test, then, .. } if self.fits(*test, node) => Ok(*then),
            Applicator::If { otherwise, .. } => Ok(*otherwise),
            Applicator::Dependent { key, then } if node.get(key).is_some() => Ok(*then),
            Applicator::Dependent { .. } => Ok(ANY),
        }
    }

    /// The only branch that a container can be, or else the branch that takes the value with the
    /// fewest changes. So `7.0` goes to a branch for any number rather than to one for integers.
    fn fitting_branch(&mut self, branches: &[Id], node: Node<'a>) -> Option<Id> {
        if self.is_by_shape {
            return branches.iter().copied().find(|&id| self.fits(id, node));
        }
        let viable = viable(self.graph, branches, node);
        if node.len() > 0
            && let Some(id) = only(viable.clone())
        {
            return Some(id);
        }
        let mut best = None;
        for id in viable {
            let score = self.score(id, node);
            if score.faults == 0 && best.is_none_or(|best| (score, id) < best) {
                best = Some((score, id));
            }
        }
        best.map(|(_, id)| id)
    }

    /// For a value that no branch takes: the branch that its type, then its tag, then its keys
    /// point to. If they point to none, the fault is with the value as a whole.
    fn meant_branch(&mut self, branches: &'a [Id], node: Node<'a>) -> Result<Id, Problem<'a>> {
        let graph = self.graph;
        let typed = branches
            .iter()
            .copied()
            .filter(|&id| graph[id].takes_type_of(node));
        if typed.clone().all(|id| graph.listed_values(id).is_some()) {
            return Err(Problem::NoBranch(branches));
        } else if let Some(id) = only(typed.clone()) {
            return Ok(id);
        } else if let Some(name) = unmatched_tag(graph, typed.clone(), node) {
            return Err(Problem::Tag(name, branches));
        }
        let mut ranks = Vec::new();
        for id in typed {
            let known_keys = node
                .members()
                .filter(|(key, _)| knows(graph, id, key.text()))
                .count();
            let has_wrong_tag = graph.wrong_tag(id, node).is_some();
            ranks.push((has_wrong_tag, Reverse(known_keys), self.score(id, node), id));
        }
        match ranks.into_iter().min() {
            Some((_, Reverse(known), _, id)) if known > 0 || has_required(graph, id, node) => {
                Ok(id)
            }
            _ => Err(Problem::NoBranch(branches)),
        }
    }

    fn fits_several(&mut self, branches: &[Id], node: Node<'a>) -> bool {
        let viable = viable(self.graph, branches, node);
        viable.clone().count() > 1 && viable.filter(|&id| self.fits(id, node)).count() > 1
    }

    /// Collects the subschemas that apply to a value through `id`. `None` means that the value
    /// matches no branch of some union, so that they cannot be told.
    fn collect_applying(&mut self, id: Id, node: Node<'a>, found: &mut Vec<Id>) -> Option<()> {
        let graph = self.graph;
        for &part in &graph[id].parts {
            if found.contains(&part) {
                continue;
            }
            found.push(part);
            for applicator in &graph[part].applicators {
                let chosen = self.choose(applicator, node).ok()?;
                self.collect_applying(chosen, node, found)?;
                let others = match applicator {
                    Applicator::Union {
                        branches,
                        is_exclusive: false,
                    } => branches.as_slice(),
                    Applicator::If { test, .. } => std::slice::from_ref(test),
                    _ => &[],
                };
                for &other in others {
                    if self.fits(other, node) {
                        self.collect_applying(other, node, found)?;
                    }
                }
            }
        }
        Some(())
    }

    /// The children that only `unevaluatedProperties` or `unevaluatedItems` speaks of, and the
    /// subschemas that apply to their container.
    pub fn unevaluated(&mut self, id: Id, node: Node<'a>) -> (Vec<Child<'a>>, Vec<Id>) {
        let graph = self.graph;
        let mut applying = Vec::new();
        if self.collect_applying(id, node, &mut applying).is_none()
            || applying
                .iter()
                .any(|&other| other != id && graph[other].unevaluated(node).is_some())
        {
            return (Vec::new(), applying);
        }
        let mut left = Vec::new();
        for (child, (segment, value)) in node.children().zip(node.entries()) {
            if !applying
                .iter()
                .any(|&other| self.evaluates(&graph[other], segment, value))
            {
                left.push(child);
            }
        }
        (left, applying)
    }

    /// Whether a keyword of `schema` speaks of this child.
    fn evaluates(&mut self, schema: &SchemaNode, segment: Segment<'_>, value: Node<'a>) -> bool {
        if schema.child(segment).is_some() {
            return true;
        }
        match (segment, schema.contains) {
            (Segment::Position(_), Some(contains)) => self.fits(contains.item, value),
            _ => false,
        }
    }
}

/// The branches that the value's type, tags and keys allow, with no look at what lies deeper.
fn viable(graph: &Graph, branches: &[Id], node: Node<'_>) -> impl Iterator<Item = Id> + Clone {
    branches.iter().copied().filter(move |&id| {
        graph[id].takes_type_of(node)
            && graph.wrong_tag(id, node).is_none()
            && has_required(graph, id, node)
            && graph
                .closed_parts(id)
                .all(|part| node.members().all(|(key, _)| part.declares(key.text())))
    })
}

/// The tag that all the branches have, if an object lacks it or has a value of none of them.
fn unmatched_tag<'g>(
    graph: &'g Graph,
    branches: impl Iterator<Item = Id> + Clone,
    node: Node<'_>,
) -> Option<&'g str> {
    node.as_object()?;
    let first = branches.clone().next()?;
    graph[first]
        .tags
        .iter()
        .map(|(name, _)| name.as_str())
        .find(|name| branches.clone().all(|id| misses_tag(graph, id, name, node)))
}

/// Whether `name` is a tag of the branch, and the object lacks it or has another value for it.
fn misses_tag(graph: &Graph, id: Id, name: &str, object: Node<'_>) -> bool {
    match object.get(name) {
        Some(_) => graph
            .wrong_tag(id, object)
            .is_some_and(|(tag, _)| tag == name),
        None => graph.requires(id, name) && graph[id].tags.iter().any(|(tag, _)| tag == name),
    }
}

fn only(mut ids: impl Iterator<Item = Id>) -> Option<Id> {
    match (ids.next(), ids.next()) {
        (first, None) => first,
        _ => None,
    }
}

fn knows(graph: &Graph, id: Id, key: &str) -> bool {
    graph.requires(id, key) || graph.parts(id).any(|part| part.declares(key))
}

fn has_required(graph: &Graph, id: Id, node: Node<'_>) -> bool {
    node.as_object().is_none() || graph.required(id).all(|name| node.get(name).is_some())
}
