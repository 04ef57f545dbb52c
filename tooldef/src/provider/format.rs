//! Tells the formats' messages apart, so that one provider is not sent another's history.
//!
//! Only a shape that belongs to another format counts against a message. One that is merely unknown
//! may be a feature newer than this code.

use serde_json::Value;

use super::json::{items, text};

#[derive(Clone, Copy)]
pub(super) enum Format {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
    Bedrock,
}

impl Format {
    pub(super) fn recognises(self, message: &Value) -> bool {
        let content = &message["content"];
        // Bedrock's blocks have no type, which is written here as "".
        let has = |types: &[&str]| items(content).any(|it| types.contains(&text(it, "type")));
        let mut arguments = items(&message["tool_calls"]).map(|it| &it["function"]["arguments"]);
        let has_role = message["role"].is_string();
        let fits = match self {
            Self::Gemini => return !message["parts"].is_null(),
            Self::Chat => {
                has_role
                    && !has(&["", "tool_use", "tool_result", "input_text", "output_text"])
                    && !arguments.any(Value::is_object)
            }
            Self::Responses => {
                let has_other_blocks = has(&["", "text", "tool_use", "tool_result", "image_url"]);
                message["type"].is_string() || !has_other_blocks && !has_chat_calls(message)
            }
            Self::Anthropic => {
                has_role
                    && !has(&["", "input_text", "output_text", "image_url"])
                    && !has_chat_calls(message)
            }
            Self::Ollama => has_role && !content.is_array() && !arguments.any(Value::is_string),
            Self::Bedrock => content.is_array() && items(content).all(|it| it["type"].is_null()),
        };
        fits && message["parts"].is_null() && !is_result_without_id(message)
    }
}

fn has_chat_calls(message: &Value) -> bool {
    message["role"] == "tool" || message["tool_calls"][0].is_object()
}

/// Whether `message` has a call or a result in any format's own form, and not as text.
pub(super) fn has_tool_blocks(message: &Value) -> bool {
    let keys = ["toolUse", "toolResult", "functionCall", "functionResponse"];
    let is_tool_block = |block: &Value| {
        let kind = text(block, "type");
        matches!(kind, "tool_use" | "tool_result")
            || kind.starts_with("function_call")
            || keys.iter().any(|key| block.get(key).is_some())
    };
    let mut blocks = items(&message["content"]).chain(items(&message["parts"]));
    has_chat_calls(message) || is_tool_block(message) || blocks.any(is_tool_block)
}

/// This is what answering a ReAct turn in a native format gives.
fn is_result_without_id(message: &Value) -> bool {
    let block = &message["content"][0];
    let ids = [
        message.get("tool_call_id"),
        message.get("output").and(message.get("call_id")),
        block.get("tool_use_id"),
        block["toolResult"].get("toolUseId"),
    ];
    ids.into_iter().flatten().any(|id| id.is_null() || id == "")
}
