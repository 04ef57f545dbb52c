//! The rules of the Responses API for a history.

use serde_json::Value;

use crate::provider::history::{ShortIds, Spelling, is_blank};
use crate::provider::json::{items, text};

/// `history` as the API takes it, when it has stored nothing:
///
/// - no message of the model's is blank;
/// - reasoning holds its content, and leads to an item of the model's;
/// - the names of calls are legal, and their ids at most 64 characters long.
pub(super) fn sendable(history: &[Value]) -> Vec<Value> {
    // Reasoning is judged by what follows it, so the items are gathered from last to first.
    let mut reversed: Vec<Value> = Vec::new();
    // Where the model's items that follow the present one begin in `reversed`.
    let mut run = 0;
    for mut item in history.iter().rev().cloned() {
        let is_models = item["role"] == "assistant"
            || item["role"].is_null() && !text(&item, "type").ends_with("_output");
        match text(&item, "type") {
            "reasoning" if run == reversed.len() => continue,
            "reasoning" if is_only_an_id(&item) => {
                // By their ids, the server would know that these items lack their reasoning.
                for led_to in &mut reversed[run..] {
                    if matches!(text(led_to, "type"), "function_call" | "message")
                        && let Value::Object(members) = led_to
                    {
                        members.remove("id");
                    }
                }
                continue;
            }
            "function_call" => Spelling::PLAIN.mend(&mut item, "name"),
            _ if item["role"] == "assistant" && is_blank_message(&item) => continue,
            _ => {}
        }
        reversed.push(item);
        if !is_models {
            run = reversed.len();
        }
    }
    reversed.reverse();
    let mut ids = ShortIds::new(64);
    for item in &mut reversed {
        ids.mend(item, "call_id");
    }
    reversed
}

fn is_only_an_id(reasoning: &Value) -> bool {
    text(reasoning, "encrypted_content").is_empty() && reasoning["content"][0].is_null()
}

fn is_blank_message(message: &Value) -> bool {
    let content = &message["content"];
    is_blank(content) || content.is_array() && items(content).all(|part| is_blank(&part["text"]))
}
