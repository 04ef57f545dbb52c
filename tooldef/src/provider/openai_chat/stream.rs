use std::collections::HashMap;

use serde_json::{Value, json};

use super::{ARGUMENTS, USAGE, first_choice, turn, words};
use crate::provider::json::{absorb, member, members, set, take, take_list, text};
use crate::provider::reader;
use crate::provider::stop::Reason;
use crate::provider::{Assembler, ReplyError, Turn, Usage, arguments};

#[derive(Default)]
pub(super) struct Chunks {
    message: Value,
    reason: Reason,
    calls: Vec<Value>,
    /// Positions in `calls`: of the latest call with each id, with each index, and with both.
    by_id: HashMap<String, usize>,
    by_index: HashMap<u64, usize>,
    by_both: HashMap<(String, Option<u64>), usize>,
    usage: Option<Usage>,
    has_choices: bool,
}

impl Assembler for Chunks {
    fn event(&mut self, data: &str, shown: &mut String) -> Result<(), ReplyError> {
        let mut chunk = reader::reply(data.as_bytes(), ARGUMENTS)?;
        self.has_choices |= chunk.get("choices").is_some();
        if !self.has_choices && chunk["type"] != "ping" {
            return Err(ReplyError::lacking("`choices`", &chunk));
        }
        let mut choice = first_choice(&mut chunk)?;
        // Moonshot has the usage in the choice, and Groq in a member of its own.
        for holder in [&choice, &chunk["x_groq"], &chunk] {
            USAGE.update(&mut self.usage, &holder["usage"]);
        }
        self.reason.note(text(&choice, "finish_reason"));
        let mut delta = take(&mut choice, "delta");
        for fragment in take_list(&mut delta, "tool_calls")? {
            self.add(fragment);
        }
        if delta.is_object() {
            shown.push_str(&words(&delta));
            self.add_content(take(&mut delta, "content"));
            for key in ["reasoning_details", "thinking_blocks"] {
                if let Value::Array(pieces) = take(&mut delta, key) {
                    for piece in pieces.into_iter().filter(Value::is_object) {
                        add_reasoning(member(&mut self.message, key), piece);
                    }
                }
            }
            absorb(&mut self.message, delta);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Turn, ReplyError> {
        for call in &mut self.calls {
            if let Some(Value::String(joined)) = call.pointer_mut("/function/arguments") {
                *joined = arguments::streamed(joined).to_owned();
            }
        }
        set(&mut self.message, "tool_calls", self.calls);
        Ok(turn(self.message, self.reason)?.with_usage(self.usage))
    }
}

impl Chunks {
    /// A server may send reasoning as a list of parts, and then the answer as strings.
    fn add_content(&mut self, more: Value) {
        let content = member(&mut self.message, "content");
        if content.is_array() || more.is_array() {
            *content = as_parts(content.take());
            absorb(content, as_parts(more));
        } else {
            absorb(content, more);
        }
    }

    fn add(&mut self, mut fragment: Value) {
        let index = fragment["index"].as_u64();
        if let Value::Object(members) = &mut fragment {
            members.remove("index");
        }
        let id = text(&fragment, "id").to_owned();
        let function = &fragment["function"];
        let is_named = !text(function, "name").is_empty();
        let is_blank = !is_named && text(function, "arguments").is_empty();
        let position = match self.continued(&id, index, function) {
            Some(position) => position,
            None if id.is_empty() && is_blank => return,
            None => {
                self.calls.push(Value::Null);
                self.calls.len() - 1
            }
        };
        self.by_index.extend(index.map(|index| (index, position)));
        let call = &mut self.calls[position];
        if !id.is_empty() {
            if text(call, "id").is_empty() {
                set(call, "id", id.as_str());
            }
            self.by_id.insert(id.clone(), position);
            self.by_both.insert((id, index), position);
        }
        // Some servers repeat the name in every fragment.
        if fragment["function"]["name"] == call["function"]["name"] {
            take(member(&mut fragment, "function"), "name");
        }
        absorb(call, fragment);
    }

    /// The call that a fragment belongs to. Ids come before indexes, which servers repeat or omit.
    fn continued(&self, id: &str, index: Option<u64>, function: &Value) -> Option<usize> {
        let name = text(function, "name");
        let arguments = text(function, "arguments");
        if let Some(&position) = self.by_id.get(id) {
            // A known id with a name, under a new index, is another call with a repeated id.
            return match self.by_both.get(&(id.to_owned(), index)) {
                Some(&same) => Some(same),
                None if name.is_empty() || index.is_none() => Some(position),
                None => None,
            };
        }
        let position = match index {
            Some(index) => *self.by_index.get(&index)?,
            None => self.calls.len().checked_sub(1)?,
        };
        let call = self.calls.get(position)?;
        let has_id = !text(call, "id").is_empty();
        let its_name = &call["function"]["name"];
        let so_far = text(&call["function"], "arguments");
        let is_new = if name.is_empty() && index.is_some() && !its_name.is_null() {
            // Some servers give each fragment a new id. It is another call only if it begins one.
            has_id && !id.is_empty() && begins_another(so_far, arguments)
        } else if name.is_empty() || its_name.is_null() {
            has_id && !id.is_empty()
        } else if !id.is_empty() {
            true
        } else if its_name != name {
            !so_far.is_empty()
        } else {
            !has_id && so_far.ends_with('}') && (arguments.is_empty() || arguments.starts_with('{'))
        };
        (!is_new).then_some(position)
    }
}

fn as_parts(content: Value) -> Value {
    match content {
        Value::String(text) if text.is_empty() => json!([]),
        Value::String(text) => json!([{"type": "text", "text": text}]),
        other => other,
    }
}

/// Whether `so_far` is a whole object, and `arguments` could be the start of another.
fn begins_another(so_far: &str, arguments: &str) -> bool {
    so_far.ends_with('}') && arguments.starts_with('{')
}

/// Adds a piece to a list of reasoning blocks. A signature covers a whole block, so the pieces of
/// one must go back joined.
fn add_reasoning(blocks: &mut Value, piece: Value) {
    // Blocks of a few types may take turns, so the search need not go far back.
    let mut latest = blocks.as_array_mut().into_iter().flatten().rev().take(8);
    let Some(block) = latest.find(|block| continues(block, &piece)) else {
        return absorb(blocks, Value::Array(vec![piece]));
    };
    for (key, value) in members(&piece) {
        if matches!(key.as_str(), "text" | "summary" | "thinking") {
            absorb(member(block, key), value.clone());
        } else if !value.is_null() && value != "" {
            set(block, key, value.clone());
        }
    }
}

/// Whether `piece` belongs to `block`. Words that follow a signature begin a new block.
fn continues(block: &Value, piece: &Value) -> bool {
    let is_text = ["text", "summary", "thinking", "signature"]
        .iter()
        .any(|key| piece[key].is_string());
    let has_words = !text(piece, "text").is_empty() || !text(piece, "thinking").is_empty();
    let is_closed = has_words && !text(block, "signature").is_empty();
    is_text && block["type"] == piece["type"] && block["index"] == piece["index"] && !is_closed
}
