//! The rules of OpenAI and of compatible servers for a history.

use serde_json::Value;

use crate::provider::history::{Spelling, is_blank};
use crate::provider::json::{items_mut, set, text};

/// The members of a reply's message that its server takes back. Groq and Mistral refuse a message
/// with any that they do not know, even one that they sent.
const RETURNED_MEMBERS: [&str; 15] = [
    "role",
    "content",
    "refusal",
    "name",
    "audio",
    "tool_calls",
    "function_call",
    // Reasoning and its signatures, as various servers call them.
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "reasoning_opaque",
    "reasoning_text",
    "thinking_blocks",
    "encrypted_content",
    "extra_content",
];

/// Keeps what may go back of a message that a server sent.
pub(super) fn keep_returned_members(message: &mut Value) {
    if let Value::Object(members) = message {
        members.retain(|key, value| {
            RETURNED_MEMBERS.contains(&key.as_str()) && (key == "content" || !value.is_null())
        });
    }
}

/// Makes a message fit to send, or says that it must be left out:
///
/// - it has text, a refusal or a call;
/// - it has none of the members that only label a stream's fragments;
/// - the names of its calls are legal;
/// - Claude's reasoning has its signature.
pub(super) fn sendable(message: &mut Value) -> bool {
    if message["role"] != "assistant" {
        return true;
    }
    if let Value::Object(members) = message {
        members.retain(|key, _| key != "channel" && key != "index");
    }
    for call in items_mut(message, "tool_calls") {
        if let Some(function) = call.get_mut("function") {
            Spelling::PLAIN.mend(function, "name");
        }
    }
    for key in ["reasoning_details", "thinking_blocks"] {
        if let Some(Value::Array(blocks)) = message.get_mut(key) {
            blocks.retain(|block| !lacks_signature(block));
        }
    }
    let content = &message["content"];
    if is_blank(content) {
        set(message, "content", "");
    } else if content.is_string() || content[0].is_object() {
        return true;
    }
    let has_other_content = ["tool_calls", "function_call", "audio"]
        .iter()
        .any(|key| !message[key].is_null());
    has_other_content || !text(message, "refusal").is_empty()
}

fn lacks_signature(block: &Value) -> bool {
    let is_claudes = match text(block, "type") {
        "reasoning.text" => text(block, "format").starts_with("anthropic"),
        kind => kind == "thinking",
    };
    is_claudes && text(block, "signature").is_empty()
}
