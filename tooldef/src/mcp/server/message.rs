//! Looks at a message's bytes before rmcp does.
//!
//! rmcp reads arguments into a tree, which merges repeated keys, rounds large integers and gives
//! up on deep nesting. So it gets the message with `{}` in their place, and the dispatcher gets the
//! text that the client wrote.

use std::borrow::Cow;
use std::fmt;

use rmcp::model::{ClientJsonRpcMessage, ErrorData, RequestId, ServerJsonRpcMessage};
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::Limits;

/// The size of the largest message: its arguments, and room for a sealed approval and the rest.
pub(super) fn limit(limits: &Limits) -> usize {
    limits.argument_bytes().saturating_add(1 << 20)
}

/// A message in two parts: the arguments, if it is a `tools/call`, and all the rest.
#[cfg_attr(
    not(feature = "mcp"),
    expect(dead_code, reason = "only HTTP reads `method` and `tool`")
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
        let members = || Members::of(self.rest.as_bytes(), &[]);
        match serde_json::from_str(&self.rest) {
            Ok(ClientJsonRpcMessage::Notification(_)) if members().has_id => {
                let reason = "A request's id must be a string or an integer.";
                Err(ErrorData::invalid_request(reason, None))
            }
            Ok(message) => Ok(Some(message)),
            Err(_) if members().wants_no_answer() => Ok(None),
            Err(error) => Err(unreadable(error)),
        }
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
    let rest = arguments.and_then(|arguments| without(text, arguments));
    Ok(SplitMessage {
        rest: rest.map_or(Cow::Borrowed(text), Cow::Owned),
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

/// How much of a message's end is searched for its id.
pub(super) const TAIL_BYTES: usize = 1024;

/// The members that tell whether a broken message needs an answer, and under which id.
#[derive(Default)]
struct Members {
    id: Option<RequestId>,
    has_id: bool,
    has_method: bool,
    is_reply: bool,
}

impl Members {
    fn of(head: &[u8], tail: &[u8]) -> Self {
        let mut members = Self::default();
        members.read(head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head));
        if members.has_id {
            return members;
        }
        // The TypeScript SDK writes the id last. What follows a comma reads as an object only if
        // that comma stands between members of the message itself.
        let (_, tail) = tail.split_at(tail.len().saturating_sub(TAIL_BYTES));
        for (comma, _) in tail.iter().enumerate().filter(|(_, byte)| **byte == b',') {
            let object = [b"{", tail.get(comma + 1..).unwrap_or_default()].concat();
            if serde_json::from_slice::<IgnoredAny>(&object).is_ok() {
                members.read(&object);
                break;
            }
        }
        members
    }

    /// Reads members until the JSON ends or breaks.
    fn read(&mut self, json: &[u8]) {
        let _ = serde_json::Deserializer::from_slice(json).deserialize_map(self);
    }

    fn wants_no_answer(&self) -> bool {
        self.is_reply || (self.has_method && !self.has_id)
    }

    /// A reply carries the id of a request that the server sent. An error under that id would look
    /// like the answer to a request of the client's that has the same id.
    fn request_id(self) -> Option<RequestId> {
        self.id.filter(|_| !self.is_reply)
    }
}

impl<'de> Visitor<'de> for &mut Members {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            self.has_method |= key == "method";
            self.is_reply |= key == "result" || key == "error";
            if key == "id" {
                self.has_id = true;
                self.id = Some(map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
