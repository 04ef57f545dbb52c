//! A stream gives each item up to three times: in pieces, when it is done, and in the closing
//! event. The latest version counts. Some servers leave parts of it empty, and those are filled
//! from the earlier versions.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Value, json};

use crate::provider::arguments;
use crate::provider::json::{items, set, take, text};

/// Gives `later` what it lacks and `earlier` has.
pub(super) fn fill(later: &mut Value, mut earlier: Value) {
    for key in ["type", "name", "call_id", "encrypted_content"] {
        if text(later, key).is_empty() && !text(&earlier, key).is_empty() {
            set(later, key, take(&mut earlier, key));
        }
    }
    if arguments::is_empty(text(later, "arguments"))
        && !arguments::is_empty(text(&earlier, "arguments"))
    {
        set(later, "arguments", take(&mut earlier, "arguments"));
    }
    if !has_words(later) && has_words(&earlier) {
        let content = match take(&mut earlier, "content") {
            Value::String(words) => {
                json!([{"type": "output_text", "text": words, "annotations": []}])
            }
            parts => parts,
        };
        set(later, "content", content);
    }
}

fn has_words(item: &Value) -> bool {
    !text(item, "content").is_empty()
        || items(&item["content"])
            .any(|part| !text(part, "text").is_empty() || !text(part, "refusal").is_empty())
}

/// The items that the closing event has `listed`, filled from the `streamed` ones.
///
/// A streamed item is added only if the list has none of its type. Some gateways give an item a new
/// id in every event, so a call that seems to be missing could otherwise run twice.
pub(super) fn merge(listed: Vec<Value>, mut streamed: Vec<Value>) -> Vec<Value> {
    let partners = partners(&listed, &streamed);
    let listed_types: HashSet<_> = listed.iter().map(|item| text(item, "type")).collect();
    let mut unlisted: VecDeque<_> = (0..streamed.len()).collect();
    unlisted.retain(|&position| !listed_types.contains(text(&streamed[position], "type")));
    let mut merged = Vec::new();
    for (mut item, partner) in listed.into_iter().zip(partners) {
        if let Some(partner) = partner {
            while let Some(position) = unlisted.pop_front_if(|position| *position < partner) {
                merged.push(streamed[position].take());
            }
            fill(&mut item, streamed[partner].take());
        }
        merged.push(item);
    }
    for position in unlisted {
        merged.push(streamed[position].take());
    }
    merged
}

/// Where each listed item is among the streamed ones: the first that is free, has its type, and
/// agrees in its call id, else in its id, else in its name.
fn partners(listed: &[Value], streamed: &[Value]) -> Vec<Option<usize>> {
    let mut partners = vec![None; listed.len()];
    let mut is_free = vec![true; streamed.len()];
    for key in ["call_id", "id", "name"] {
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (position, item) in streamed.iter().enumerate() {
            // A message has no name, so messages are paired by their order in the end.
            if is_free[position] && (key == "name" || !text(item, key).is_empty()) {
                let label = (text(item, "type"), text(item, key));
                waiting.entry(label).or_default().push_back(position);
            }
        }
        for (item, partner) in listed.iter().zip(&mut partners) {
            if partner.is_none()
                && let Some(queue) = waiting.get_mut(&(text(item, "type"), text(item, key)))
                && let Some(position) = queue.pop_front()
            {
                *partner = Some(position);
                is_free[position] = false;
            }
        }
    }
    partners
}
