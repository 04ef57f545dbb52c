use serde_json::Value;

use super::{ARGUMENTS, USAGE, candidate, turn, words};
use crate::provider::json::{absorb, text};
use crate::provider::reader;
use crate::provider::stop::Reason;
use crate::provider::{Assembler, ReplyError, Stop, Turn, Usage};

#[derive(Default)]
pub(super) struct Parts {
    parts: Vec<Value>,
    reason: Reason,
    /// The candidate that gave the reason, without its parts.
    last: Value,
    usage: Option<Usage>,
}

impl Assembler for Parts {
    fn event(&mut self, data: &str, shown: &mut String) -> Result<(), ReplyError> {
        let mut chunk = reader::reply(data.as_bytes(), ARGUMENTS)?;
        let known = [
            "candidates",
            "usageMetadata",
            "promptFeedback",
            "responseId",
        ];
        if self.parts.is_empty() && known.iter().all(|key| chunk.get(key).is_none()) {
            return Err(ReplyError::lacking("`candidates`", &chunk));
        }
        USAGE.update(&mut self.usage, &chunk["usageMetadata"]);
        let (parts, candidate) = candidate(&mut chunk)?.unwrap_or_default();
        let reason = text(&candidate, "finishReason");
        if !matches!(reason, "" | "FINISH_REASON_UNSPECIFIED") {
            self.reason.note(reason);
            self.last = candidate;
        }
        for part in parts {
            shown.push_str(words(&part));
            match self.parts.last_mut() {
                Some(last) if continues(last, &part) => absorb(last, part),
                _ => self.parts.push(part),
            }
        }
        Ok(())
    }

    fn is_ended(&self) -> bool {
        self.reason.stop() != Stop::Interrupted
    }

    fn finish(self: Box<Self>) -> Result<Turn, ReplyError> {
        Ok(turn(self.parts, self.reason, &self.last).with_usage(self.usage))
    }
}

/// Text joins text, but a part with a signature must stay as it came.
fn continues(last: &Value, next: &Value) -> bool {
    is_unsigned_text(last)
        && is_unsigned_text(next)
        && (last["thought"] == true) == (next["thought"] == true)
}

fn is_unsigned_text(part: &Value) -> bool {
    part["text"].is_string() && part["thoughtSignature"].is_null()
}
