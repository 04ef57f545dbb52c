//! Sees to it that serde decoded what the schema accepted.
//!
//! serde takes the first variant of an untagged enum that it can decode, and knows no bounds. With
//! `Petty { cents ≤ 100 }` before `Signed { cents, signature }`, a large signed refund meets the
//! schema and is decoded as a petty one. A variant that checks its own bounds makes an error, and so
//! does a flattened `Option` that is dropped for one bad field. So the errors that serde ignored
//! tell these cases apart.

use super::graph::{ANY, Applicator, Graph, Id, ROOT, holds};
use super::matcher::Matcher;
use crate::derive::Signature;
use crate::json::{Errors, Ignored, Node, Slot, Violation};

/// Whether serde may ignore an error, as it does in an untagged enum or under `flatten`. A schema
/// does not show a flattened field, so any struct among the arguments counts.
pub(super) fn may_ignore_errors(signature: &Signature, graph: &Graph) -> bool {
    let below_root = &graph.nodes[ROOT + 1..];
    graph[ROOT].holds(holds::OVERLAP)
        || below_root.iter().any(|node| !node.properties.is_empty())
        || signature.parameters.iter().any(|each| each.is_flattened)
}

pub(super) fn check(graph: &Graph, root: Node<'_>, ignored: Ignored) -> Result<(), Violation> {
    let mut walk = Walk {
        graph,
        by_schema: Matcher::new(graph),
        by_shape: Matcher::by_shape(graph),
        ignored,
    };
    walk.visit(ROOT, root, &mut Copied::default())
}

/// A value that serde copied and then tried things on, with the errors not yet accounted for.
#[derive(Default)]
struct Copied {
    errors: Errors,
    /// Whether a variant may have made errors before it was passed over for a good reason.
    has_excuse: bool,
    /// Whether an error would have led to a later variant, whose schema refuses the value.
    has_unfit_fallback: bool,
}

struct Walk<'a> {
    graph: &'a Graph,
    by_schema: Matcher<'a>,
    by_shape: Matcher<'a>,
    ignored: Ignored,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, id: Id, node: Node<'a>, outer: &mut Copied) -> Result<(), Violation> {
        let within = node.index()..node.end();
        let has_errors = self.ignored.range(within).next().is_some();
        if id == ANY || !(has_errors || self.graph[id].holds(holds::OVERLAP)) {
            return Ok(());
        }
        let Some(errors) = self.errors_at(id, node) else {
            return self.visit_parts(id, node, outer);
        };
        let mut copied = Copied {
            errors,
            ..Copied::default()
        };
        self.visit_parts(id, node, &mut copied)?;
        let is_loss = copied.has_unfit_fallback || matches!(node.slot, Slot::Object(_));
        match copied.errors.first_value {
            Some(error) if copied.errors.values > 0 && is_loss && !copied.has_excuse => {
                Err(error.into_violation(node))
            }
            _ => Ok(()),
        }
    }

    /// Takes the errors that serde ignored in `node`. In `{"c": …, "t": "A"}` it decodes the content
    /// just after it has read the tag, so they are noted at the tag and not at the object.
    fn errors_at(&mut self, id: Id, node: Node<'a>) -> Option<Errors> {
        self.graph
            .unions(id)
            .filter_map(|branches| branches.first())
            .flat_map(|&branch| &self.graph[branch].tags)
            .filter_map(|(name, _)| node.get(name))
            .chain([node])
            .find_map(|place| self.ignored.remove(&place.index()))
    }

    fn visit_parts(
        &mut self,
        id: Id,
        node: Node<'a>,
        copied: &mut Copied,
    ) -> Result<(), Violation> {
        let graph = self.graph;
        for part in graph.parts(id) {
            for applicator in &part.applicators {
                if let Applicator::Union { branches, .. } = applicator
                    && let Some(taken) = self.taken(branches, node, copied)?
                {
                    self.visit_parts(taken, node, copied)?;
                }
            }
            for (segment, child) in node.entries() {
                self.visit(part.child(segment).unwrap_or(ANY), child, copied)?;
            }
        }
        Ok(())
    }

    /// The branch whose schema the value meets. The value is refused if serde took an earlier one,
    /// which is so when that one has the value's shape and no ignored error explains a refusal.
    fn taken(
        &mut self,
        branches: &[Id],
        node: Node<'a>,
        copied: &mut Copied,
    ) -> Result<Option<Id>, Violation> {
        let graph = self.graph;
        let mut tried = branches.to_vec();
        tried.retain(|&id| graph[id].takes_type_of(node) && graph.wrong_tag(id, node).is_none());
        if let [only] = tried[..] {
            return Ok(Some(only));
        }
        let mut unlike = Vec::new();
        for (position, &id) in tried.iter().enumerate() {
            if !self.by_shape.fits(id, node) {
                unlike.push(id);
            } else if self.by_schema.fits(id, node) {
                copied.has_excuse |= unlike
                    .iter()
                    .any(|&other| reads_otherwise(graph, other, id, node));
                let mut later = tried[position + 1..].iter();
                match later.find(|&&id| self.by_shape.fits(id, node)) {
                    Some(&next) if self.by_schema.fits(next, node) => copied.has_excuse = true,
                    Some(_) => copied.has_unfit_fallback = true,
                    None => {}
                }
                return Ok(Some(id));
            } else if copied.errors.all <= position || !copied.account_for_refusal() {
                let found = Matcher::new(graph).violations(id, node, 1);
                return match found.and_then(|mut found| found.first.pop()) {
                    Some(violation) => Err(violation),
                    None => Ok(None),
                };
            } else {
                copied.has_excuse |= graph[id].holds(holds::OVERLAP);
            }
        }
        Ok(None)
    }
}

impl Copied {
    /// Whether there is an error left by which a variant could have refused a value of its shape.
    fn account_for_refusal(&mut self) -> bool {
        if self.errors.values > 0 {
            self.errors.values -= 1;
        } else if self.errors.names > 0 {
            self.errors.names -= 1;
        } else {
            return false;
        }
        true
    }
}

/// Whether the branch `other` may refuse a part of `node` that the branch `taken` accepts.
fn reads_otherwise(graph: &Graph, other: Id, taken: Id, node: Node<'_>) -> bool {
    if !graph[other].in_place.is_empty() || node.items().left > 0 {
        return true;
    }
    node.members().any(|(key, value)| {
        let [theirs, ours] =
            [other, taken].map(|id| &graph[graph[id].member(key.text()).next().unwrap_or(ANY)]);
        let [their_rules, our_rules] =
            [theirs, ours].map(|field| field.assertions.iter().map(|rule| &rule.schema));
        let is_alike = value.len() == 0
            && (theirs.types, theirs.format) == (ours.types, ours.format)
            && their_rules.eq(our_rules);
        theirs.types != 0 && !is_alike
    })
}
