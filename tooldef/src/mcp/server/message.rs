//! Looks at a message's bytes before rmcp does.
//!
//! rmcp reads arguments into a tree, which merges repeated keys, rounds large integers and gives
//! up on deep nesting. So it gets the message with `{}` in their place, and the dispatcher gets the
//! text that the client wrote.

use std::borrow::Cow;

use rmcp::model::{ClientJsonRpcMessage, ErrorData, ServerJsonRpcMessage};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::Limits;
use crate::mcp::framing::Members;

/// The size of the largest message: its arguments, and room for a sealed approval and the rest.
pub(super) fn limit(limits: &Limits) -> usize {
    limits.argument_bytes().saturating_add(1 << 20)
}

/// A message in two parts: the arguments, if it is a `tools/call`, and all the rest.
#[cfg_attr(
    not(feature = "mcp"),
    allow(dead_code, reason = "only HTTP reads `method` and `tool`")
)]
pub(super) struct SplitMessage<'a> {
    pub(super) rest: Cow<'a, str>,
    pub(super) method: Option<String>,
    pub(super) tool: Option<String>,
    pub(super) arguments: &'a str,
}

impl SplitMessage<'_> {
    /// `None` for a notification or a reply that rmcp cannot read: JSON-RPC answers neither.
    pub(super) fn parse(&self) -> Result<Option<ClientJsonRpcMessage>, ErrorData> {
        match serde_json::from_str(&self.rest) {
            Ok(ClientJsonRpcMessage::Notification(_)) if self.members().has_id => {
                let reason = "A request's id must be a string or an integer.";
                Err(ErrorData::invalid_request(reason, None))
            }
            Ok(message) => Ok(Some(message)),
            Err(_) if self.members().wants_no_answer() => Ok(None),
            Err(error) => Err(unreadable(error)),
        }
    }

    fn members(&self) -> Members {
        Members::of(self.rest.as_bytes(), &[])
    }
}

#[derive(Deserialize)]
struct MethodAndParams<'a> {
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct CallParams<'a> {
    name: Option<String>,
    #[serde(borrow, default, deserialize_with = "keep_null")]
    arguments: Option<&'a RawValue>,
}

fn keep_null<'de, D: Deserializer<'de>>(value: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

pub(super) fn split_arguments(message: &[u8]) -> Result<SplitMessage<'_>, ErrorData> {
    let text = str::from_utf8(message).map_err(|error| {
        ErrorData::parse_error(format!("The message is not UTF-8: {error}."), None)
    })?;
    let text = text.trim_start_matches('\u{feff}').trim_ascii();
    if text.starts_with('[') {
        let reason = "The message must be one object: this server takes no batches.";
        return Err(ErrorData::invalid_request(reason, None));
    }
    let outline: MethodAndParams<'_> = serde_json::from_str(text).map_err(unreadable)?;
    let call = match (outline.method.as_deref(), outline.params.map(RawValue::get)) {
        (Some("tools/call"), Some(params)) if params.starts_with('{') => {
            serde_json::from_str(params).map_err(unreadable)?
        }
        _ => CallParams::default(),
    };
    let arguments = call.arguments.map(RawValue::get);
    let rest = match arguments.and_then(|arguments| without(text, arguments)) {
        Some(rest) => Cow::Owned(rest),
        None => Cow::Borrowed(text),
    };
    Ok(SplitMessage {
        rest,
        method: outline.method,
        tool: call.name,
        arguments: arguments.unwrap_or_default(),
    })
}

/// `text` with `{}` in place of `part`, which is a slice of it.
fn without(text: &str, part: &str) -> Option<String> {
    let start = part.as_ptr().addr().checked_sub(text.as_ptr().addr())?;
    Some([text.get(..start)?, "{}", text.get(start + part.len()..)?].concat())
}

fn unreadable(error: serde_json::Error) -> ErrorData {
    // serde quotes the value at fault, however long it is.
    let cause = format!("{:.200}", error.to_string());
    if error.is_data() {
        ErrorData::invalid_request(format!("The message is not valid: {cause}."), None)
    } else {
        ErrorData::parse_error(format!("The message does not parse: {cause}."), None)
    }
}

pub(super) fn too_large(limit: usize) -> ErrorData {
    let reason = format!("The message is too large: it is longer than {limit} bytes.");
    ErrorData::invalid_request(reason, None)
}

pub(super) fn id_in_use() -> ErrorData {
    ErrorData::invalid_request("A request with this id is still running.", None)
}

/// The answer to a message that cannot be served, of which `head` is the start and `tail` the end.
pub(super) fn error_response(error: ErrorData, head: &[u8], tail: &[u8]) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(error, Members::of(head, tail).request_id())
}
