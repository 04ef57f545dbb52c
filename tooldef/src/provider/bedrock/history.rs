//! Bedrock's rules for a history.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::provider::history::{CallIds, Spelling, blocks, blocks_mut, is_blank, remove_blocks};
use crate::provider::json::{absorb, items_mut, set, text};
use crate::provider::media::Room;

const ID_SPELLING: Spelling = Spelling {
    punctuation: ".:",
    max_length: 64,
};

/// `history` as the API takes it:
///
/// - no text block is blank, and no message is empty;
/// - reasoning has its signature, and does not end a message;
/// - names and ids are legal, and no id or document's name is used twice;
/// - roles alternate, and results have a message to themselves unless the model is Claude;
/// - the attachments fit one request.
pub(super) fn sendable(history: &[Value], is_claude: bool) -> Vec<Value> {
    let mut ids = CallIds::new(ID_SPELLING);
    let mut messages: Vec<Value> = Vec::new();
    for mut message in history.iter().cloned() {
        if message["role"] == "assistant"
            && let Some(Value::Array(blocks)) = message.get_mut("content")
        {
            mend_turn(blocks, true);
            if blocks.is_empty() {
                continue;
            }
        }
        for block in items_mut(&mut message, "content") {
            if let Some(call) = block.get_mut("toolUse") {
                ids.mend_call(call, "toolUseId");
            } else if let Some(result) = block.get_mut("toolResult") {
                ids.mend_result(result, "toolUseId");
            }
        }
        match messages.last_mut() {
            Some(last) if last["role"] != message["role"] => messages.push(message),
            Some(last) if !is_claude && is_results(last) && !is_results(&message) => {
                let between = json!({"role": "assistant", "content": [{"text": "Noted."}]});
                messages.extend([between, message]);
            }
            Some(last) => absorb(last, message),
            None => messages.push(message),
        }
    }
    keep_latest_attachments(&mut messages);
    messages
}

pub(super) fn mend_turn(blocks: &mut Vec<Value>, mends_reasoning: bool) {
    remove_blocks(blocks, is_reasoning, |block| {
        let reasoning = &block["reasoningContent"]["reasoningText"];
        let is_unsigned = reasoning.is_object() && text(reasoning, "signature").is_empty();
        is_blank(&block["text"]) || mends_reasoning && is_unsigned
    });
    while mends_reasoning && blocks.pop_if(|block| is_reasoning(block)).is_some() {}
    for block in blocks {
        if let Some(call) = block.get_mut("toolUse") {
            Spelling::PLAIN.mend(call, "name");
        }
    }
}

fn is_reasoning(block: &Value) -> bool {
    block.get("reasoningContent").is_some()
}

fn is_results(message: &Value) -> bool {
    message["role"] == "user" && message["content"][0].get("toolResult").is_some()
}

/// Leaves out the oldest attachments of results, as far as the request would be refused with them.
fn keep_latest_attachments(messages: &mut [Value]) {
    let mut room = Room {
        pictures: 20,
        pdfs: 5,
        base64_bytes: 18_000_000,
    };
    // What the user attached takes its room first, and is never left out.
    for block in blocks(&*messages) {
        make_room(&mut room, block);
    }
    let in_results = blocks_mut(messages)
        .filter_map(|block| block.get_mut("toolResult"))
        .flat_map(|result| items_mut(result, "content"));
    let mut names = HashSet::new();
    for block in in_results.rev() {
        if !make_room(&mut room, block) {
            *block = json!({"text": Room::NOTE});
        } else if let Some(document) = block.get_mut("document") {
            let mut name = text(document, "name").to_owned();
            while !names.insert(name.clone()) {
                name.push_str("-earlier");
            }
            set(document, "name", name);
        }
    }
}

/// Takes room for `block`, if it is an attachment. Returns whether it fits.
fn make_room(room: &mut Room, block: &Value) -> bool {
    match (block.get("image"), block.get("document")) {
        (Some(picture), _) => room.take(true, &picture["source"]["bytes"]),
        (_, Some(document)) => room.take(false, &document["source"]["bytes"]),
        _ => true,
    }
}
