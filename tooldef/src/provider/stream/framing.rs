//! Splits a body into events.

use std::convert::Infallible;
use std::io::Cursor;
use std::sync::mpsc;
use std::task::Poll;

use futures_util::stream::{BoxStream, poll_fn};
use futures_util::{FutureExt, StreamExt};
use sse_stream::{Sse, SseByteStream};

use crate::provider::json::without_bom;
use crate::provider::{ReplyError, ReplyErrorKind};

pub(super) const DONE: &str = "[DONE]";

type Listener<'a> = dyn FnMut(&str) -> Result<(), ReplyError> + 'a;

pub(super) enum Framing {
    ServerSent {
        chunks: mpsc::Sender<Vec<u8>>,
        events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    },
    /// With the line that has not ended yet.
    Lines(Vec<u8>),
    /// With the character that has not ended yet.
    Text(Vec<u8>),
}

impl Framing {
    /// The parser pulls its input, so it is polled by hand after each chunk and needs no waking.
    pub(super) fn server_sent() -> Self {
        let (chunks, queue) = mpsc::channel();
        let source = poll_fn(move |_| match queue.try_recv() {
            Ok(chunk) => Poll::Ready(Some(Ok::<_, Infallible>(Cursor::new(chunk)))),
            Err(_) => Poll::Pending,
        });
        let events = Box::pin(SseByteStream::new(source));
        Self::ServerSent { chunks, events }
    }

    pub(super) fn split(&mut self, chunk: &[u8], on: &mut Listener<'_>) -> Result<(), ReplyError> {
        match self {
            Self::ServerSent { chunks, events } => {
                // The queue is gone only after an error, which has been reported.
                let _ = chunks.send(chunk.to_vec());
                while let Some(Some(event)) = events.next().now_or_never() {
                    let data = event.map_err(not_text)?.data.unwrap_or_default();
                    if !matches!(data.trim(), "" | DONE) {
                        on(&data)?;
                    }
                }
            }
            Self::Lines(line) => {
                for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
                    line.extend_from_slice(piece);
                    if let Some(b'\n' | b'\r') = piece.last() {
                        let whole = std::mem::take(line);
                        let data = str::from_utf8(without_bom(&whole)).map_err(not_text)?;
                        if !data.trim().is_empty() {
                            on(data)?;
                        }
                    }
                }
            }
            Self::Text(pending) => {
                pending.extend_from_slice(chunk);
                let whole = match str::from_utf8(pending) {
                    Err(error) if error.error_len().is_none() => error.valid_up_to(),
                    _ => pending.len(),
                };
                let rest = pending.split_off(whole);
                let text = String::from_utf8(std::mem::replace(pending, rest));
                on(&text.map_err(|_| not_text("it is not UTF-8"))?)?;
            }
        }
        Ok(())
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
        let agrees = |start: &&str| start.bytes().zip(body).all(|(a, &b)| a == b);
        !body.is_empty() && starts.iter().any(agrees)
    }
}

fn not_text(cause: impl std::fmt::Display) -> ReplyError {
    let message = format!("the stream cannot be read: {cause}");
    ReplyError::new(ReplyErrorKind::NotJson, message)
}
