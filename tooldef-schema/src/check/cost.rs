//! Bounds the time and the stack that a schema can demand. It may come from an MCP server that
//! nobody has vetted, and a few references are enough to make either grow without end.

use std::mem;

use super::graph::{Graph, Id};
use super::instance::Validator;
use crate::json::{Document, Node, Violation};

/// How deeply a schema's own JSON may nest.
pub(super) const MAX_SCHEMA_DEPTH: usize = 160;

/// How many subschemas may apply to one value, each through the one before.
pub(super) const MAX_CHAIN: usize = 64;

/// How many subschemas may be open at once: a chain for each level of the arguments. This many
/// fit a stack of 2 MiB in a debug build.
const MAX_OPEN_SUBSCHEMAS: usize = 512;

/// How many visits one value may cost, beyond two for each subschema that is written out.
const MAX_EXTRA_VISITS: usize = 1024;

/// How many values the validator may visit: this many, and this many more for each pair of a
/// value and a subschema.
const MAX_VALIDATOR_VISITS: i64 = 1 << 20;
const MAX_VISITS_PER_PAIR: i64 = 8;

pub(super) const TOO_MANY_READINGS: &str =
    "nested less deeply, as it could be read in too many ways";

/// The validator's verdict, at a bounded cost. It keeps most results that it would need again, but
/// not those behind `unevaluatedProperties` or a cycle, where the work can double at each level.
#[inline]
pub(super) fn verdict(
    validator: &Validator,
    graph: &Graph,
    document: &mut Document,
) -> Result<bool, Violation> {
    let pairs = document.slots.len() as i64 * graph.nodes.len() as i64;
    *document.budget.visits_left.get_mut() = MAX_VALIDATOR_VISITS + MAX_VISITS_PER_PAIR * pairs;
    let is_valid = validator.is_valid(document.root());
    // The matcher also asks `jsonschema`, one keyword at a time, but bounds its own work.
    if mem::replace(document.budget.visits_left.get_mut(), i64::MAX) < 0 {
        return Err(Violation::of_value(
            document.root(),
            TOO_MANY_READINGS.into(),
        ));
    }
    Ok(is_valid)
}

pub(super) fn chain_too_long() -> String {
    format!("more than {MAX_CHAIN} references and subschemas in a row apply to one value")
}

/// How deeply arguments may nest under this schema, or why the schema is too costly.
pub(super) fn max_argument_depth(graph: &Graph) -> Result<usize, String> {
    let count = graph.nodes.len();
    let mut survey = Survey {
        graph,
        known: vec![None; count],
        chain: Vec::new(),
        max_visits: 2 * count + MAX_EXTRA_VISITS,
        steps_left: 16 * count + 16 * MAX_EXTRA_VISITS,
    };
    let mut longest_chain = 1;
    for id in 0..count {
        longest_chain = longest_chain.max(survey.extent(id)?.chain);
    }
    Ok(MAX_OPEN_SUBSCHEMAS / longest_chain)
}

/// Refuses the first container that lies deeper than `max_depth`.
pub(super) fn check_depth(root: Node<'_>, max_depth: usize) -> Result<(), Violation> {
    fn too_deep(node: Node<'_>, levels: usize) -> Option<Node<'_>> {
        if levels == 0 {
            return (node.len() > 0).then_some(node);
        }
        node.children()
            .find_map(|(_, child)| too_deep(child, levels - 1))
    }
    let Some(node) = too_deep(root, max_depth) else {
        return Ok(());
    };
    let expected = format!("nested less deeply, as this tool takes {max_depth} levels");
    Err(Violation::of_value(node, expected))
}

/// What applying a subschema to one value can cost, without the value's contents.
#[derive(Clone, Copy)]
struct Extent {
    chain: usize,
    visits: usize,
    /// Whether it leads back into the chain that reached it, so that it differs from chain to chain.
    has_cycle: bool,
}

struct Survey<'g> {
    graph: &'g Graph,
    known: Vec<Option<Extent>>,
    chain: Vec<Id>,
    max_visits: usize,
    /// Bounds the survey itself, which must follow every path through a cycle.
    steps_left: usize,
}

impl Survey<'_> {
    fn extent(&mut self, id: Id) -> Result<Extent, String> {
        if let Some(known) = self.known[id] {
            return Ok(known);
        }
        let mut extent = Extent {
            chain: 1,
            visits: 1,
            has_cycle: self.chain.contains(&id),
        };
        if extent.has_cycle {
            return Ok(extent);
        }
        self.chain.push(id);
        for &next in &self.graph[id].in_place {
            if self.chain.len() >= MAX_CHAIN {
                return Err(chain_too_long());
            }
            let inner = self.extent(next)?;
            extent.chain = extent.chain.max(inner.chain + 1);
            extent.visits += inner.visits;
            extent.has_cycle |= inner.has_cycle;
            self.steps_left = self.steps_left.saturating_sub(1);
            if extent.chain > MAX_CHAIN {
                return Err(chain_too_long());
            } else if extent.visits > self.max_visits || self.steps_left == 0 {
                return Err(
                    "its references apply the same subschemas to one value over and over".into(),
                );
            }
        }
        self.chain.pop();
        self.known[id] = (!extent.has_cycle).then_some(extent);
        Ok(extent)
    }
}
