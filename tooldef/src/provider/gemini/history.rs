//! Gemini's rules for a history.

use serde_json::Value;

use crate::provider::history::Spelling;
use crate::provider::json::{absorb, set, take_list, text};

const SPELLING: Spelling = Spelling {
    punctuation: ".:",
    max_length: 64,
};

/// `history` as the API takes it:
///
/// - no part is empty or only a signature, and no message is without parts;
/// - the names in calls and responses are legal;
/// - a turn of the model's is one message, even if it came in several replies;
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
    messages
}

pub(super) fn mend_parts(parts: &mut Vec<Value>) {
    parts.retain(|part| {
        let mut keys = part.as_object().into_iter().flat_map(|part| part.keys());
        let has_content = keys.any(|key| key != "thought" && key != "thoughtSignature");
        // The signature of a streamed text comes last, on an empty text.
        has_content && (part["text"] != "" || part["thoughtSignature"].is_string())
    });
    for part in parts {
        for key in ["functionCall", "functionResponse"] {
            if let Some(named) = part.get_mut(key).filter(|it| it.is_object()) {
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
    let responses = parts
        .iter_mut()
        .filter_map(|part| part.get_mut("functionResponse"));
    let media = responses.flat_map(|response| take_list(response, "parts").unwrap_or_default());
    let media: Vec<_> = media.collect();
    parts.extend(media);
}
