use std::collections::HashMap;

use serde_json::{Value, json};

use super::{USAGE, turn};
use crate::provider::json::{absorb, members, set, take, text};
use crate::provider::reader::{self, ArgumentsAt};
use crate::provider::stop::Reason;
use crate::provider::{Assembler, ReplyError, Turn, arguments};

const FRAGMENTS: ArgumentsAt =
    ArgumentsAt::Text(&[&["contentBlockDelta", "delta", "toolUse", "input"]]);

#[derive(Default)]
pub(super) struct Events {
    blocks: Vec<Value>,
    /// The position in `blocks` of the latest block with each index.
    by_index: HashMap<Option<u64>, usize>,
    reason: Reason,
    /// The last event of a reply, which has its usage.
    metadata: Option<Value>,
    /// The whole turn, if the server has reported a call that it could not read.
    malformed: Option<Turn>,
    has_started: bool,
}

impl Assembler for Events {
    fn event(&mut self, data: &str, shown: &mut String) -> Result<(), ReplyError> {
        let mut event = reader::reply(data.as_bytes(), FRAGMENTS)?;
        if let Some((name, body)) = members(&event).find(|(name, _)| name.ends_with("Exception")) {
            let error = json!({"code": name, "message": body["message"]});
            self.malformed = Some(ReplyError::reported(&error).into_turn()?);
            return Ok(());
        }
        if let Some(start) = event.get_mut("contentBlockStart") {
            let block = take(start, "start");
            self.start(start["contentBlockIndex"].as_u64(), block);
        } else if let Some(more) = event.get_mut("contentBlockDelta") {
            let delta = take(more, "delta");
            shown.push_str(text(&delta, "text"));
            self.add(more["contentBlockIndex"].as_u64(), delta)?;
        } else if let Some(stop) = event.get("messageStop") {
            self.reason.note(text(stop, "stopReason"));
        } else if self.has_started
            && let Some(metadata) = event.get_mut("metadata")
        {
            self.metadata = Some(metadata.take());
        } else if !self.has_started && event.get("messageStart").is_none() {
            return Err(ReplyError::lacking("an event under its name", &event));
        }
        self.has_started = true;
        Ok(())
    }

    fn is_ended(&self) -> bool {
        self.metadata.is_some() || self.malformed.is_some()
    }

    fn finish(mut self: Box<Self>) -> Result<Turn, ReplyError> {
        if let Some(turn) = self.malformed {
            return Ok(turn);
        }
        self.blocks.retain(|block| members(block).next().is_some());
        for block in &mut self.blocks {
            if block["citations"].is_array() {
                let content = json!([{"text": take(block, "text")}]);
                let citations = take(block, "citations");
                *block = json!({"citationsContent": {"content": content, "citations": citations}});
            } else if let Some(Value::String(joined)) = block.pointer_mut("/toolUse/input") {
                *joined = arguments::streamed(joined).to_owned();
            }
        }
        let usage = USAGE.read(&self.metadata.unwrap_or_default()["usage"]);
        Ok(turn(self.blocks, self.reason).with_usage(usage))
    }
}

impl Events {
    fn start(&mut self, index: Option<u64>, block: Value) {
        self.by_index.insert(index, self.blocks.len());
        self.blocks.push(block);
    }

    fn add(&mut self, index: Option<u64>, mut delta: Value) -> Result<(), ReplyError> {
        let more = match delta.as_object().and_then(|delta| delta.keys().next()) {
            Some(kind) if kind == "text" || kind == "toolUse" => delta,
            Some(kind) if kind == "reasoningContent" => {
                let mut reasoning = take(&mut delta, "reasoningContent");
                if reasoning["redactedContent"].is_null() {
                    reasoning = json!({"reasoningText": reasoning});
                }
                json!({"reasoningContent": reasoning})
            }
            // A citation may come before its text, so both start a block of text.
            Some(kind) if kind == "citation" => {
                json!({"text": "", "citations": [take(&mut delta, "citation")]})
            }
            Some(kind) if kind == "toolResult" => {
                let content = take(&mut delta, "toolResult");
                set(&mut delta, "toolResult", json!({"content": content}));
                delta
            }
            _ => return Ok(()),
        };
        if let Some(&position) = self.by_index.get(&index)
            && let Some(block) = self.blocks.get_mut(position)
            && members(&more).any(|(kind, _)| block.get(kind).is_some())
        {
            absorb(block, more);
        } else if more.get("toolUse").is_some() {
            // Dropping the fragment could leave a call with other arguments than the model wrote.
            return Err(ReplyError::unexpected(
                "a call's input came before its start",
            ));
        } else {
            self.start(index, more);
        }
        Ok(())
    }
}
