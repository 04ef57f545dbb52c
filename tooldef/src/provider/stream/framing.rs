//! Splits a body into events.

use crate::provider::reader::without_bom;
use crate::provider::{ReplyError, ReplyErrorKind};

type Listener<'a> = dyn FnMut(&str) -> Result<(), ReplyError> + 'a;

pub(super) enum Framing {
    ServerSent {
        lines: Lines,
        /// The `data` of the event that has not ended yet, each line with its line end.
        data: String,
    },
    Lines(Lines),
    /// Holds the first bytes of a character that is split between chunks.
    Text(Vec<u8>),
}

impl Framing {
    pub(super) fn split(&mut self, chunk: &[u8], on: &mut Listener<'_>) -> Result<(), ReplyError> {
        match self {
            Self::ServerSent { lines, data } => lines.split(chunk, &mut |line| {
                // No provider needs the other fields: each names an event's type in its data.
                let (field, value) = line.split_once(':').unwrap_or((line, ""));
                if field == "data" {
                    data.push_str(value.strip_prefix(' ').unwrap_or(value));
                    data.push('\n');
                } else if line.is_empty() {
                    let mut event = std::mem::take(data);
                    event.pop();
                    return unless_blank(&event, on);
                }
                Ok(())
            }),
            Self::Lines(lines) => lines.split(chunk, &mut |line| unless_blank(line, on)),
            Self::Text(pending) => {
                pending.extend_from_slice(chunk);
                let whole = match str::from_utf8(pending) {
                    Err(error) if error.error_len().is_none() => error.valid_up_to(),
                    _ => pending.len(),
                };
                let rest = pending.split_off(whole);
                let text = String::from_utf8(std::mem::replace(pending, rest));
                on(&text.map_err(|_| not_text())?)
            }
        }
    }

    pub(super) fn has_json(&self) -> bool {
        !matches!(self, Self::Text(_))
    }

    /// What ends an event.
    pub(super) fn terminator(&self) -> &'static [u8] {
        match self {
            Self::ServerSent { .. } | Self::Lines(_) => b"\n\n",
            Self::Text(_) => b"",
        }
    }

    /// Whether `body` is the start of such a stream, and not, say, a proxy's page.
    pub(super) fn could_begin_with(&self, body: &[u8]) -> bool {
        let body = without_bom(body).trim_ascii_start();
        let starts: &[&str] = match self {
            Self::ServerSent { .. } => &["data:", "event:", "id:", "retry:", ":"],
            Self::Lines(_) | Self::Text(_) => &["{"],
        };
        // The body may have been cut off within its first word.
        !body.is_empty()
            && starts.iter().any(|start| {
                body.starts_with(start.as_bytes()) || start.as_bytes().starts_with(body)
            })
    }
}

/// Splits at LF, CR and CRLF.
#[derive(Default)]
pub(super) struct Lines {
    unfinished: Vec<u8>,
    /// An LF that comes next, perhaps in another chunk, ends no further line.
    follows_cr: bool,
}

impl Lines {
    fn split(&mut self, chunk: &[u8], on: &mut Listener<'_>) -> Result<(), ReplyError> {
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let follows_cr = std::mem::replace(&mut self.follows_cr, piece.ends_with(b"\r"));
            match piece {
                b"\n" if follows_cr => {}
                [rest @ .., b'\n' | b'\r'] => {
                    self.unfinished.extend_from_slice(rest);
                    let line = std::mem::take(&mut self.unfinished);
                    on(str::from_utf8(without_bom(&line)).map_err(|_| not_text())?)?;
                }
                _ => self.unfinished.extend_from_slice(piece),
            }
        }
        Ok(())
    }
}

fn unless_blank(data: &str, on: &mut Listener<'_>) -> Result<(), ReplyError> {
    if data.trim().is_empty() {
        return Ok(());
    }
    on(data)
}

fn not_text() -> ReplyError {
    let message = "the stream cannot be read: it is not UTF-8";
    ReplyError::new(ReplyErrorKind::NotJson, message)
}
