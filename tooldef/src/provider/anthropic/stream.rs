use std::collections::HashMap;

use serde_json::{Value, json};

use super::{ARGUMENTS, turn, usage};
use crate::provider::json::{absorb, member, set, take, take_list, text};
use crate::provider::reader;
use crate::provider::stop::Reason;
use crate::provider::{Assembler, ReplyError, Turn, arguments};

#[derive(Default)]
pub(super) struct Blocks {
    /// Each block, with the fragments of its input.
    blocks: Vec<(Value, String)>,
    /// The position in `blocks` of the latest block with each index.
    by_index: HashMap<u64, usize>,
    reason: Reason,
    usage: Value,
    container: String,
    has_started: bool,
    is_ended: bool,
}

impl Assembler for Blocks {
    fn event(&mut self, data: &str, shown: &mut String) -> Result<(), ReplyError> {
        if self.is_ended {
            return Ok(());
        }
        let mut event = reader::reply(data.as_bytes(), ARGUMENTS)?;
        let index = event["index"].as_u64();
        let kind = text(&event, "type");
        self.has_started |= kind.starts_with("message_") || kind.starts_with("content_block_");
        if kind.is_empty() || !(self.has_started || kind == "ping") {
            return Err(ReplyError::lacking("the `type` of an event", &event));
        }
        match kind {
            "message_start" => {
                let mut message = take(&mut event, "message");
                self.usage = take(&mut message, "usage");
                self.note_container(&message);
                for block in take_list(&mut message, "content")? {
                    self.start(None, block, shown);
                }
            }
            "content_block_start" if event["content_block"].is_object() => {
                self.start(index, take(&mut event, "content_block"), shown);
            }
            "content_block_delta" => self.add(index, take(&mut event, "delta"), shown)?,
            "content_block_stop" if event["incomplete"] == true => {
                if let Some((block, _)) = self.block(index) {
                    set(block, "incomplete", true);
                }
            }
            "message_delta" => {
                self.reason.note(text(&event["delta"], "stop_reason"));
                self.note_container(&event["delta"]);
                self.note_usage(take(&mut event, "usage"));
            }
            "message_stop" => self.is_ended = true,
            _ => {}
        }
        Ok(())
    }

    fn is_ended(&self) -> bool {
        self.is_ended
    }

    fn finish(self: Box<Self>) -> Result<Turn, ReplyError> {
        let mut blocks = Vec::new();
        for (mut block, fragments) in self.blocks {
            let input = arguments::streamed(&fragments);
            // Some servers give the whole input when the block starts.
            let is_given = !arguments::is_empty(text(&block, "input"));
            if !(input.is_empty() || is_given && arguments::is_empty(input)) {
                set(&mut block, "input", input);
            }
            blocks.push(block);
        }
        Ok(turn(blocks, self.reason, &self.container).with_usage(usage(&self.usage)))
    }
}

impl Blocks {
    fn note_container(&mut self, holder: &Value) {
        if let Some(id) = holder["container"]["id"].as_str() {
            id.clone_into(&mut self.container);
        }
    }

    /// The counts are totals so far, so they replace the earlier ones. A zero does not, since some
    /// servers write it for what the event does not count.
    fn note_usage(&mut self, counts: Value) {
        let Value::Object(counts) = counts else {
            return;
        };
        for (name, count) in counts {
            let known = member(&mut self.usage, &name);
            if known.is_null() || !(count.is_null() || count == 0) {
                *known = count;
            }
        }
    }

    /// The latest block with this index or, without an index, the latest of all.
    fn block(&mut self, index: Option<u64>) -> Option<&mut (Value, String)> {
        match index {
            Some(index) => self.blocks.get_mut(*self.by_index.get(&index)?),
            None => self.blocks.last_mut(),
        }
    }

    fn start(&mut self, index: Option<u64>, block: Value, shown: &mut String) {
        if block["type"] == "text" {
            shown.push_str(text(&block, "text"));
        }
        let position = self.blocks.len();
        self.by_index.extend(index.map(|index| (index, position)));
        self.blocks.push((block, String::new()));
    }

    fn add(
        &mut self,
        index: Option<u64>,
        mut delta: Value,
        shown: &mut String,
    ) -> Result<(), ReplyError> {
        // Dropping the fragment could leave a call with other arguments than the model wrote.
        let Some((block, input)) = self.block(index) else {
            return Err(ReplyError::unexpected("a delta came before its block"));
        };
        match take(&mut delta, "type").as_str().unwrap_or_default() {
            "input_json_delta" => input.push_str(text(&delta, "partial_json")),
            "citations_delta" => {
                let citation = json!([take(&mut delta, "citation")]);
                absorb(member(block, "citations"), citation);
            }
            "signature_delta" if text(&delta, "signature").is_empty() => {}
            "signature_delta" => set(block, "signature", take(&mut delta, "signature")),
            // A delta has members that its block may not have, such as `estimated_tokens`.
            "thinking_delta" => absorb(member(block, "thinking"), take(&mut delta, "thinking")),
            "text_delta" => {
                shown.push_str(text(&delta, "text"));
                absorb(member(block, "text"), take(&mut delta, "text"));
            }
            _ if delta.is_object() => {
                shown.push_str(text(&delta, "text"));
                absorb(block, delta);
            }
            _ => {}
        }
        Ok(())
    }
}
