use std::collections::HashMap;

use serde_json::{Value, json};

use super::{ARGUMENTS, turn};
use crate::provider::json::{self, absorb, member, set, take, take_list, text};
use crate::provider::stop::Reason;
use crate::provider::{Assembler, ReplyError, Stop, Turn};

#[derive(Default)]
pub(super) struct Blocks {
    /// Each block, with the fragments of its input.
    blocks: Vec<(Value, String)>,
    /// The position in `blocks` of the latest block with each index.
    by_index: HashMap<u64, usize>,
    reason: Reason,
    has_started: bool,
}

impl Assembler for Blocks {
    fn event(&mut self, data: &str, shown: &mut String) -> Result<(), ReplyError> {
        let mut event = json::reply(data.as_bytes(), ARGUMENTS)?;
        let index = event["index"].as_u64();
        let kind = text(&event, "type");
        self.has_started |= kind.starts_with("message_") || kind.starts_with("content_block_");
        if kind.is_empty() || !(self.has_started || kind == "ping") {
            return Err(ReplyError::lacking("the `type` of an event", &event));
        }
        match kind {
            "message_start" => {
                let mut message = take(&mut event, "message");
                for block in take_list(&mut message, "content")? {
                    self.start(None, block, shown);
                }
            }
            "content_block_start" if event["content_block"].is_object() => {
                self.start(index, take(&mut event, "content_block"), shown);
            }
            "content_block_delta" => self.add(index, take(&mut event, "delta"), shown)?,
            "message_delta" => self.reason.note(text(&event["delta"], "stop_reason")),
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Turn, ReplyError> {
        let is_interrupted = self.reason.stop() == Stop::Interrupted;
        let block = |(mut block, input): (Value, String)| {
            if !input.is_empty() {
                set(&mut block, "input", input);
            }
            // Thinking that never got its signature would be refused.
            let is_unsigned = block["type"] == "thinking" && text(&block, "signature").is_empty();
            (!(is_interrupted && is_unsigned)).then_some(block)
        };
        let blocks = self.blocks.into_iter().filter_map(block);
        Ok(turn(blocks.collect(), self.reason))
    }
}

impl Blocks {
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
        let position = match index {
            Some(index) => self.by_index.get(&index).copied(),
            None => self.blocks.len().checked_sub(1),
        };
        // Dropping the fragment could leave a call with other arguments than the model wrote.
        let Some((block, input)) = position.and_then(|at| self.blocks.get_mut(at)) else {
            return Err(ReplyError::unexpected("a delta came before its block"));
        };
        match take(&mut delta, "type").as_str().unwrap_or_default() {
            "input_json_delta" => input.push_str(text(&delta, "partial_json")),
            "citations_delta" => {
                let citation = json!([take(&mut delta, "citation")]);
                absorb(member(block, "citations"), citation);
            }
            "signature_delta" => set(block, "signature", take(&mut delta, "signature")),
            _ if delta.is_object() => {
                shown.push_str(text(&delta, "text"));
                absorb(block, delta);
            }
            _ => {}
        }
        Ok(())
    }
}
