use serde_json::Value;

use super::{ARGUMENTS, candidate, turn, words};
use crate::provider::json::{self, absorb};
use crate::provider::stop::Reason;
use crate::provider::{Assembler, ReplyError, Turn};

#[derive(Default)]
pub(super) struct Parts {
    parts: Vec<Value>,
    reason: Reason,
}

impl Assembler for Parts {
    fn event(&mut self, data: &str, shown: &mut String) -> Result<(), ReplyError> {
        let mut chunk = json::reply(data.as_bytes(), ARGUMENTS)?;
        let known = [
            "candidates",
            "usageMetadata",
            "promptFeedback",
            "responseId",
        ];
        if self.parts.is_empty() && known.iter().all(|key| chunk.get(key).is_none()) {
            return Err(ReplyError::lacking("`candidates`", &chunk));
        }
        let (parts, reason) = candidate(&mut chunk)?.unwrap_or_default();
        if reason != "FINISH_REASON_UNSPECIFIED" {
            self.reason.note(&reason);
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

    fn finish(self: Box<Self>) -> Result<Turn, ReplyError> {
        Ok(turn(self.parts, self.reason))
    }
}

/// Text joins text, but a part with a signature must stay as it came.
fn continues(last: &Value, next: &Value) -> bool {
    let is_bare = |part: &Value| part["text"].is_string() && part["thoughtSignature"].is_null();
    is_bare(last) && is_bare(next) && (last["thought"] == true) == (next["thought"] == true)
}
