//! Refuses a map in which two keys spell one value, since it would lose an entry in silence.

use std::collections::HashSet;

use serde_json::Value;

use super::canonical::canonicalise;
use super::expected::ExpectedTypes;
use super::graph::{Graph, holds};
use crate::derive::{Parameter, Signature};
use crate::json::{Document, Node, Segment, Violation};
use crate::walk;

const DISTINCT: &str = "an object in which no two keys mean the same";

/// How many values may be decoded to find a lost entry in a type that cannot be serialised.
const MAX_COMPARED_VALUES: usize = 1 << 18;

/// A map with several entries, whose keys are not plain strings.
struct Suspect<'a> {
    node: Node<'a>,
    pointer: String,
    /// The keys that are not fields.
    keys: Vec<&'a str>,
}

/// `graph` is that of the signature's own schema.
pub(super) fn check(
    signature: &Signature,
    graph: &Graph,
    document: &Document,
) -> Result<(), Violation> {
    let root = ExpectedTypes::root(graph);
    let mut suspects = Vec::new();
    find(root.clone(), document.root(), "", &mut suspects)?;
    if suspects.is_empty() {
        return Ok(());
    }
    let mut arguments = document.to_value();
    canonicalise(root, &mut arguments);
    // The same arguments as the types write them, where they can.
    let mut written = arguments.clone();
    let mut unwritten = Vec::new();
    for parameter in &signature.parameters {
        let part = signature.part(parameter, &arguments);
        match part.and_then(|part| parameter.echoed(&part)) {
            Some(echo) => signature.replace(parameter, &mut written, echo),
            None => unwritten.push(parameter),
        }
    }
    let mut comparisons = MAX_COMPARED_VALUES / document.slots.len();
    for suspect in suspects {
        let mut is_short = suspect.is_shorter_in(&written);
        for &key in suspect.keys.iter().take(comparisons) {
            comparisons -= 1;
            is_short |= unwritten
                .iter()
                .any(|parameter| suspect.loses(key, signature, parameter, &arguments));
        }
        if is_short {
            return Err(Violation::of_value(suspect.node, DISTINCT.into()));
        }
    }
    Ok(())
}

/// Collects the suspects, and refuses at once two spellings of a UUID, a date or the like.
fn find<'a>(
    expected: ExpectedTypes<'_>,
    node: Node<'a>,
    pointer: &str,
    suspects: &mut Vec<Suspect<'a>>,
) -> Result<(), Violation> {
    if !expected.holds(holds::TYPED_KEYS) {
        return Ok(());
    }
    let expected = expected.narrowed_to_node(node);
    if let Some(map) = expected.only_object().filter(|map| map.has_typed_keys) {
        let names = node.members().map(|(key, _)| key.text());
        let keys: Vec<_> = names.filter(|key| !map.declares(key)).collect();
        let mut seen = HashSet::new();
        if !keys.iter().all(|key| seen.insert(map.key_spelling(key))) {
            return Err(Violation::of_value(node, DISTINCT.into()));
        } else if keys.len() > 1 {
            let pointer = pointer.to_owned();
            suspects.push(Suspect {
                node,
                pointer,
                keys,
            });
        }
    }
    for (segment, child) in node.entries() {
        if child.len() > 0 {
            let pointer = match segment {
                Segment::Position(position) => format!("{pointer}/{position}"),
                Segment::Key(key) => walk::pointer(pointer, key),
            };
            find(expected.child(segment), child, &pointer, suspects)?;
        }
    }
    Ok(())
}

impl Suspect<'_> {
    fn is_shorter_in(&self, written: &Value) -> bool {
        let Some(Value::Object(map)) = written.pointer(&self.pointer) else {
            return false;
        };
        let keys: HashSet<_> = self.keys.iter().collect();
        let names = self.node.members().map(|(key, _)| key.text());
        let fields = names.filter(|name| !keys.contains(name) && map.contains_key(*name));
        map.len() - fields.count() < keys.len()
    }

    /// Whether a parameter is the same without the entry for `key`.
    fn loses(&self, key: &str, signature: &Signature, parameter: &Parameter, all: &Value) -> bool {
        if !parameter.is_comparable() {
            return false;
        }
        let mut fewer = all.clone();
        if let Some(Value::Object(map)) = fewer.pointer_mut(&self.pointer) {
            map.remove(key);
        }
        signature
            .changed(parameter, all, &fewer)
            .is_some_and(|(all, fewer)| parameter.are_equal(&all, &fewer) == Some(true))
    }
}
