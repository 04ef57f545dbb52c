//! The tool with which a model calls what it has found.
//!
//! The dispatcher unwraps such a call before it resolves the name. From there on it is a call of
//! the found tool, with that tool's schema, authorisers, approval and key.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::{Arguments, DynamicTool, Limits, ToolError};

pub(super) const NAME: &str = "call_tool";

pub(super) fn declare<S: Send + Sync + 'static>() -> DynamicTool<S> {
    // The arguments are a string, because strict modes cannot express an object with any members.
    let schema = json!({
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "The tool's exact name."},
            "arguments": {
                "type": "string",
                "description": "A JSON object that fits the tool's input schema, such as \
                                {\"city\": \"Oslo\"}, or {} if it takes nothing.",
                // A call that cannot be unwrapped may still hold the secrets of the tool it meant.
                "x-sensitive": true,
            },
        },
        "required": ["name", "arguments"],
        "additionalProperties": false,
    });
    let description = "Call a tool that `search_tools` has found, and return its result.";
    // A client of MCP sees only this tool's hints, so they are those of the worst tool behind it.
    DynamicTool::new(NAME, description, schema, refuse).destructive()
}

/// The body of `call_tool`. A call of any other tool has been unwrapped, and never gets here.
async fn refuse(_: Value) -> Result<(), ToolError> {
    let advice = "it cannot call itself. Give the `name` of a tool that `search_tools` has found";
    Err(ToolError::new(advice).no_effect())
}

/// The name and arguments within a call of this tool. If it is `None`, the call goes on as it is,
/// and is refused with the usual explanation.
///
/// Models that are not held to the schema often write the object itself rather than a string, or
/// leave out empty arguments. Each has one meaning, so both are taken.
pub(super) fn unwrap(arguments: &Arguments, limits: &Limits) -> Option<(String, Arguments)> {
    match arguments {
        Arguments::Text(text) if text.len() <= limits.argument_bytes() => unwrap_text(text),
        Arguments::Value(Value::Object(members)) => unwrap_value(members, limits),
        _ => None,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapper<'a> {
    name: String,
    /// Kept as text, so that a repeated key or a huge integer is judged as in a direct call.
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

fn unwrap_text(text: &str) -> Option<(String, Arguments)> {
    // Serde would also read a struct from an array.
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let wrapper: Wrapper<'_> = serde_json::from_str(text).ok()?;
    let json = wrapper.arguments.map_or("{}", RawValue::get);
    let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
    Some((wrapper.name, Arguments::Text(text)))
}

fn unwrap_value(members: &Map<String, Value>, limits: &Limits) -> Option<(String, Arguments)> {
    if members
        .keys()
        .any(|key| key != "name" && key != "arguments")
    {
        return None;
    }
    let name = members.get("name")?.as_str()?;
    let arguments = match members.get("arguments") {
        None | Some(Value::Null) => "{}".into(),
        Some(Value::String(text)) => text.into(),
        Some(value) if nests_within(value, limits.depth()) => value.clone().into(),
        // Cloning recurses, and would overflow the stack.
        Some(_) => return None,
    };
    Some((name.to_owned(), arguments))
}

fn nests_within(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if depth == 0 => false,
        Value::Array(items) => items.iter().all(|item| nests_within(item, depth - 1)),
        Value::Object(members) => members.values().all(|inner| nests_within(inner, depth - 1)),
        _ => true,
    }
}
