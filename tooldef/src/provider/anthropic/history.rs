//! Anthropic's rules for a history.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::provider::history::{
    CallIds, Spelling, blocks, blocks_mut, is_blank, is_claude, is_thinking, remove_blocks,
};
use crate::provider::json::{items, items_mut, text};
use crate::provider::media::{Room, is_larger_than};

const SPELLING: Spelling = Spelling {
    punctuation: "",
    max_length: 128,
};

/// `history` as the API takes it:
///
/// - no text block is blank, and no message is empty;
/// - thinking has its signature, and does not end a message;
/// - names and ids are legal, and no id is used twice;
/// - a call of the server's own tools has its result, unless only results have followed it;
/// - no message names its container;
/// - the attachments fit one request.
pub(super) fn sendable(history: &[Value], model: Option<&str>) -> Vec<Value> {
    // Other models behind this API sign nothing, and some need their thinking back.
    let needs_signatures = model.is_none_or(is_claude);
    let mut ids = CallIds::new(SPELLING);
    let mut messages = history.to_vec();
    remove_abandoned_server_calls(&mut messages);
    messages.retain_mut(|message| {
        if let Value::Object(members) = message {
            members.remove("container");
        }
        let is_assistant = message["role"] == "assistant";
        let Some(Value::Array(blocks)) = message.get_mut("content") else {
            return !(is_assistant && is_blank(&message["content"]));
        };
        if is_assistant {
            mend_turn(blocks, needs_signatures);
            remove_trailing_thinking(blocks);
        }
        for block in blocks.iter_mut() {
            match text(block, "type") {
                "tool_use" => ids.mend_call(block, "id"),
                "tool_result" => ids.mend_result(block, "tool_use_id"),
                _ => {}
            }
        }
        // The model never sees the marker of a fallback, so it does not count as content.
        !is_assistant || blocks.iter().any(|block| block["type"] != "fallback")
    });
    keep_latest_attachments(&mut messages);
    messages
}

/// The container in which code may still wait for results: the latest since the user last wrote.
pub(super) fn open_container(history: &[Value]) -> Option<&str> {
    history
        .iter()
        .rev()
        .take_while(|message| !has_users_words(message))
        .find_map(|message| message["container"].as_str())
}

/// The server runs a call of its own tools once it has the results of ours. If the user writes
/// first, as after a cancellation, it refuses every history that still holds that call.
fn remove_abandoned_server_calls(messages: &mut [Value]) {
    let answered = answered_ids(blocks(&*messages));
    let last_words = messages.iter().rposition(has_users_words).unwrap_or(0);
    for message in &mut messages[..last_words] {
        if let Some(Value::Array(blocks)) = message.get_mut("content") {
            remove_blocks(blocks, is_thinking, |block| {
                is_server_call(block) && !answered.contains(text(block, "id"))
            });
        }
    }
}

/// The ids of the calls that have their result among `blocks`.
pub(super) fn answered_ids<'a>(blocks: impl Iterator<Item = &'a Value>) -> HashSet<String> {
    blocks
        .filter_map(|block| block["tool_use_id"].as_str())
        .map(str::to_owned)
        .collect()
}

fn has_users_words(message: &Value) -> bool {
    let content = &message["content"];
    message["role"] == "user"
        && (content.is_string() || items(content).any(|block| block["type"] != "tool_result"))
}

pub(super) fn is_server_call(block: &Value) -> bool {
    matches!(text(block, "type"), "server_tool_use" | "mcp_tool_use")
}

pub(super) fn mend_turn(blocks: &mut Vec<Value>, needs_signatures: bool) {
    remove_blocks(blocks, is_thinking, |block| match text(block, "type") {
        "text" => text(block, "text").trim().is_empty(),
        "thinking" => needs_signatures && text(block, "signature").is_empty(),
        _ => false,
    });
    for block in blocks {
        if block["type"] == "tool_use" {
            SPELLING.mend(block, "name");
        }
    }
}

pub(super) fn remove_trailing_thinking(blocks: &mut Vec<Value>) {
    while blocks.pop_if(|block| is_thinking(block)).is_some() {}
}

/// Leaves out the oldest attachments of results, as far as the request would be refused with them.
fn keep_latest_attachments(messages: &mut [Value]) {
    let pictures: Vec<_> = blocks(&*messages)
        .chain(blocks(&*messages).flat_map(|result| items(&result["content"])))
        .filter(|block| block["type"] == "image")
        .map(|block| text(&block["source"], "data"))
        .collect();
    // In a request with over 20 pictures, none may be over 2,000 pixels.
    let has_large = pictures.len() > 20 && pictures.iter().any(|data| is_larger_than(data, 2000));
    let mut room = Room {
        pictures: if has_large { 20 } else { 100 },
        pdfs: usize::MAX,
        base64_bytes: 30_000_000,
    };
    // What the user attached takes its room first, and is never left out.
    for block in blocks(&*messages) {
        make_room(&mut room, block);
    }
    let in_results = blocks_mut(messages).flat_map(|result| items_mut(result, "content"));
    for block in in_results.rev() {
        if !make_room(&mut room, block) {
            *block = json!({"type": "text", "text": Room::NOTE});
        }
    }
}

/// Takes room for `block`, if it is an attachment. Returns whether it fits.
fn make_room(room: &mut Room, block: &Value) -> bool {
    match text(block, "type") {
        kind @ ("image" | "document") => room.take(kind == "image", &block["source"]["data"]),
        _ => true,
    }
}
