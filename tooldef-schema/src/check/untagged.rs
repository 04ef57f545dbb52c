//! Bounds the work that serde does on a recursive untagged enum.
//!
//! serde tries the variants in turn, and decodes a variant's fields before it finds that one is
//! missing. With `Scored { not: Box<Filter>, weight }` and `Named { not: Box<Filter>, name }`, each
//! level of `not` is decoded twice, so forty levels never finish. Nothing can stop serde once it
//! has begun, so the work is counted beforehand. Every variant counts, because a type's own
//! `Deserialize` may refuse what its schema takes.

use std::collections::HashMap;

use super::cost::TOO_MANY_READINGS;
use super::graph::{ANY, Graph, Id, ROOT, SchemaNode, types};
use crate::json::{Document, Fate, Node, Segment, Violation};

/// How many values serde may decode: this many, and this many more for each that was sent.
const MAX_WORK: u64 = 1 << 18;
const MAX_WORK_PER_VALUE: u64 = 16;

/// Copying this much of a string counts as decoding one value.
const BYTES_PER_VALUE: usize = 64;

/// Whether a recursive schema has a union in which several variants could decode one container.
pub(super) fn may_decode_twice(graph: &Graph) -> bool {
    graph
        .nodes
        .iter()
        .flat_map(SchemaNode::unions)
        .any(|branches| {
            let containers = branches
                .iter()
                .filter(|&&id| graph[id].takes(types::OBJECT | types::ARRAY));
            containers.count() > 1
        })
}

pub(super) fn check(graph: &Graph, document: &mut Document) -> Result<(), Violation> {
    let mut count = Count {
        graph,
        known: HashMap::new(),
        late_tags: Vec::new(),
    };
    let root = document.root();
    let size = (document.slots.len() + document.text.len() / BYTES_PER_VALUE) as u64;
    if count.work(ROOT, root) > MAX_WORK + MAX_WORK_PER_VALUE * size {
        let costliest = root
            .entries()
            .max_by_key(|&(segment, value)| Some(count.work(graph[ROOT].child(segment)?, value)))
            .map_or(root, |(_, value)| value);
        return Err(Violation::of_value(costliest, TOO_MANY_READINGS.into()));
    }
    document.rearrange(&count.late_tags, Fate::MovesFirst);
    Ok(())
}

struct Count<'g> {
    graph: &'g Graph,
    known: HashMap<(Id, usize), u64>,
    /// The schema of a tagged enum is also that of an untagged one with a field of one value. serde
    /// gives up on such a variant only when it comes to that field, so these are moved to the front.
    late_tags: Vec<usize>,
}

impl Count<'_> {
    fn work(&mut self, id: Id, node: Node<'_>) -> u64 {
        if node.len() == 0 {
            return 1 + (node.text().len() / BYTES_PER_VALUE) as u64;
        } else if let Some(&known) = self.known.get(&(id, node.index())) {
            return known;
        }
        let graph = self.graph;
        let mut total = 1_u64;
        for part in graph.parts(id) {
            for (segment, child) in node.entries() {
                total = total.saturating_add(self.child_work(part, segment, child));
            }
        }
        for &branch in graph.unions(id).flatten() {
            match graph.wrong_tag(branch, node) {
                Some((_, tag)) if tag.is_string() => {
                    let is_first = tag.index() == node.index() + 2;
                    if !is_first && self.late_tags.last() != Some(&tag.index()) {
                        self.late_tags.push(tag.index());
                    }
                }
                _ => total = total.saturating_add(self.work(branch, node)),
            }
        }
        // Any other subschema is reached only through its parent, whose count is kept.
        if id == ANY || graph[id].is_revisited {
            self.known.insert((id, node.index()), total);
        }
        total
    }

    fn child_work(&mut self, part: &SchemaNode, segment: Segment<'_>, child: Node<'_>) -> u64 {
        let is_free_form = part.types == types::ALL && part.in_place.is_empty();
        let own = match segment {
            Segment::Key(_) => part.child(segment).or(part.unevaluated_properties),
            Segment::Position(_) => part.child(segment),
        };
        match (own, segment) {
            (Some(id), _) if self.graph[id].types == 0 => 1,
            (Some(id), _) => self.work(id, child),
            (None, _) if is_free_form => self.work(ANY, child),
            // serde also reads a struct from an array of its fields, whose order the schema lacks.
            (None, Segment::Position(position)) if position < part.properties.len() => {
                let mut most = 0;
                for &field in part.properties.values() {
                    most = most.max(self.work(field, child));
                }
                most
            }
            (None, _) => 0,
        }
    }
}
