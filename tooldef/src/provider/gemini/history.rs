//! Gemini's rules for a history.

use serde_json::Value;

use crate::provider::history::Spelling;
use crate::provider::json::{absorb, items_mut, members, set, take_list, text};

const SPELLING: Spelling = Spelling {
    punctuation: ".:",
    max_length: 64,
};

/// What Google takes in place of a signature: `skip_thought_signature_validator`, as base64.
const STAND_IN_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

/// `history` as the API takes it:
///
/// - no part is empty or only a signature, and no message is without parts;
/// - the names in calls and responses are legal;
/// - a turn of the model's is one message, even if it came in several replies;
/// - from version 3, the first call of each turn has a signature;
/// - before version 3, no response has media inside it.
pub(super) fn sendable(history: &[Value], model: Option<&str>) -> Vec<Value> {
    let is_old = model.is_some_and(|name| name.contains("gemini-2") || name.contains("gemini-1."));
    let mut messages: Vec<Value> = Vec::new();
    for mut message in history.iter().cloned() {
        let is_models = message["role"] == "model";
        if let Some(Value::Array(parts)) = message.get_mut("parts") {
            mend_parts(parts);
            if is_old {
                move_media_beside_responses(parts);
            }
            if is_models && parts.is_empty() {
                continue;
            }
        }
        match messages.last_mut() {
            Some(last) if is_models && last["role"] == "model" => absorb(last, message),
            _ => messages.push(message),
        }
    }
    if !is_old && model.is_some_and(|name| name.contains("gemini-")) {
        messages.iter_mut().for_each(sign_first_call);
    }
    messages
}

/// A call has no signature if an older model or the host wrote it.
fn sign_first_call(message: &mut Value) {
    let first = items_mut(message, "parts").find(|part| part["functionCall"].is_object());
    if let Some(part) = first
        && text(part, "thoughtSignature").is_empty()
    {
        set(part, "thoughtSignature", STAND_IN_SIGNATURE);
    }
}

pub(super) fn mend_parts(parts: &mut Vec<Value>) {
    parts.retain(|part| {
        let has_content =
            members(part).any(|(key, _)| key != "thought" && key != "thoughtSignature");
        // The signature of a streamed text comes last, on an empty text.
        has_content && (part["text"] != "" || part["thoughtSignature"].is_string())
    });
    for part in parts {
        for key in ["functionCall", "functionResponse"] {
            if let Some(named) = part.get_mut(key).filter(|named| named.is_object()) {
                SPELLING.mend(named, "name");
                let name = text(named, "name");
                if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
                    let name = format!("_{}", &name[1..]);
                    set(named, "name", name);
                }
            }
        }
    }
}

fn move_media_beside_responses(parts: &mut Vec<Value>) {
    let mut media = Vec::new();
    for part in parts.iter_mut() {
        if let Some(response) = part.get_mut("functionResponse") {
            media.extend(take_list(response, "parts").unwrap_or_default());
        }
    }
    parts.extend(media);
}
