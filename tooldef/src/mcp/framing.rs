//! Reads lines within a limit, and finds the id of a message that is too long or does not parse.
//! Without that id, whoever waits for the answer would wait in vain.

use std::{fmt, io};

use rmcp::model::RequestId;
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

/// How much of a message's end is searched for its id.
const TAIL_BYTES: usize = 1024;

fn tail_of(message: &[u8]) -> &[u8] {
    &message[message.len().saturating_sub(TAIL_BYTES)..]
}

/// Adds up to `limit` bytes of a line to `line`.
pub(super) async fn read_line(
    input: &mut (impl AsyncBufRead + Unpin),
    limit: usize,
    line: &mut Vec<u8>,
) -> io::Result<usize> {
    input.take(limit as u64).read_until(b'\n', line).await
}

/// Passes over the rest of a line that began with `head`, and keeps only its end.
pub(super) async fn skip_line(
    input: &mut (impl AsyncBufRead + Unpin),
    head: &[u8],
) -> io::Result<Vec<u8>> {
    let mut tail = tail_of(head).to_vec();
    while read_line(input, 64 << 10, &mut tail).await? > 0 && !tail.ends_with(b"\n") {
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    Ok(tail)
}

/// The members that tell whether a broken message needs an answer, and under which id.
#[derive(Default)]
pub(super) struct Members {
    id: Option<RequestId>,
    pub(super) has_id: bool,
    has_method: bool,
    is_reply: bool,
}

impl Members {
    /// `head` is the start of a message and `tail` its end. Either may be the whole.
    pub(super) fn of(head: &[u8], tail: &[u8]) -> Self {
        let mut members = Self::default();
        members.read(head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head));
        if members.has_id {
            return members;
        }
        // The TypeScript SDK writes the id last. What follows a comma reads as an object only if
        // that comma stands between members of the message itself.
        let mut rest = tail_of(tail);
        while let Some(comma) = rest.iter().position(|&byte| byte == b',') {
            rest = &rest[comma + 1..];
            let object = [b"{", rest].concat();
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

    pub(super) fn wants_no_answer(&self) -> bool {
        self.is_reply || (self.has_method && !self.has_id)
    }

    /// A reply carries the id of a request that the server sent. An error under that id would look
    /// like the answer to a request of the client's that has the same id.
    pub(super) fn request_id(self) -> Option<RequestId> {
        if self.is_reply { None } else { self.id }
    }

    /// The id of the request that this message answers.
    #[cfg(feature = "mcp")]
    pub(super) fn reply_id(self) -> Option<RequestId> {
        if self.is_reply { self.id } else { None }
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
