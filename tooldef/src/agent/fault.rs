//! Replies without a call that are no answer either. The model is told why, and asked again.

use serde_json::Value;

use crate::ToolDefinition;
use crate::provider::json::items;
use crate::provider::{Stop, ToolChoice, Turn, reader};

/// How various chat templates begin a call. A server that fails to parse one leaves it in the text.
const CALL_MARKERS: [&str; 13] = [
    "<tool_call>",
    "<tool_calls>",
    "<function_calls>",
    "<function=",
    "<invoke name=",
    "<minimax:tool_call>",
    "<|python_tag|>",
    "<|tool_call",
    "<｜tool▁call",
    "<｜DSML｜",
    "[TOOL_CALLS]",
    "to=functions.",
    "[TOOL_REQUEST]",
];

pub(super) enum Fault {
    /// The provider could not read the model's call. It may have said why.
    Malformed(Option<String>),
    CallInText,
    Empty,
    /// The round had this tool choice, which demands a call.
    NoCall(ToolChoice),
    /// The run is to end in a typed answer. This is the sentence for the model.
    NoTypedAnswer(String),
}

impl Fault {
    /// What is wrong with `turn`, which has no calls, whatever the round asked for.
    pub(super) fn of(turn: &Turn, tools: &[ToolDefinition]) -> Option<Self> {
        match turn.stop() {
            Stop::Malformed => Some(Self::Malformed(turn.stop_detail.clone())),
            Stop::Complete if turn.text().trim().is_empty() => Some(Self::Empty),
            Stop::Complete if holds_a_call(turn.text(), tools) => Some(Self::CallInText),
            _ => None,
        }
    }

    /// What the model is told.
    pub(super) fn sentence(&self) -> String {
        let unread = "Your tool call could not be read, so nothing ran. Make it again, as a proper \
                      tool call with valid JSON arguments.";
        match self {
            Self::Malformed(Some(detail)) => format!("{unread} The details: {detail}"),
            Self::Malformed(None) | Self::CallInText => unread.to_owned(),
            Self::Empty => "Your reply was empty. Call a tool, or give your answer.".to_owned(),
            Self::NoCall(ToolChoice::Tool(name)) => format!("Call `{name}` before you answer."),
            Self::NoCall(_) => "Call a tool before you answer.".to_owned(),
            Self::NoTypedAnswer(sentence) => sentence.clone(),
        }
    }
}

/// Whether `text` is an attempt to call a tool. An answer that quotes such markup as code is not.
pub(super) fn holds_a_call(text: &str, tools: &[ToolDefinition]) -> bool {
    if tools.is_empty() {
        return false;
    }
    let json = reader::value(unfenced(text)).unwrap_or_default();
    let mut listed = items(&json).chain(items(&json["tool_calls"]));
    has_call_markup(text, tools) || is_call(&json, tools) || listed.any(|one| is_call(one, tools))
}

fn has_call_markup(text: &str, tools: &[ToolDefinition]) -> bool {
    CALL_MARKERS.iter().any(|marker| {
        let Some((before, after)) = text.split_once(marker) else {
            return false;
        };
        let is_code = before.matches('`').count() % 2 == 1;
        before.trim().is_empty() || !is_code && tools.iter().any(|tool| after.contains(tool.name()))
    })
}

fn is_call(value: &Value, tools: &[ToolDefinition]) -> bool {
    let call = match &value["function"] {
        function @ Value::Object(_) => function,
        _ => value,
    };
    let has_arguments = call.get("arguments").is_some() || call.get("parameters").is_some();
    has_arguments && tools.iter().any(|tool| call["name"] == tool.name())
}

/// `text` without a code fence around the whole of it.
pub(super) fn unfenced(text: &str) -> &str {
    let text = text.trim();
    if let Some(rest) = text.strip_prefix("```")
        && let Some(inside) = rest.strip_suffix("```")
    {
        return inside.strip_prefix("json").unwrap_or(inside).trim();
    }
    text
}
