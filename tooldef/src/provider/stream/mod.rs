//! Streamed replies: fragments in, a turn out.

mod framing;

use std::fmt;

use framing::{Framing, Lines};

use super::reader::{self, ArgumentsAt};
use super::reasoning::Filter;
use super::{MAX_REPLY_BYTES, ReplyError, ReplyErrorKind, Stop, Turn};

/// The data of the event that ends a stream in OpenAI's manner.
const DONE: &str = "[DONE]";

/// Puts a [`Turn`] together from one provider's events, for a provider of your own.
pub trait Assembler: Send {
    /// Takes one event's data, and appends any text for the user to `text`.
    ///
    /// # Errors
    ///
    /// The event reports an error or cannot be read.
    fn event(&mut self, data: &str, text: &mut String) -> Result<(), ReplyError>;

    /// Whether the event that ends a reply has come. By default, only the body's end tells.
    fn is_ended(&self) -> bool {
        false
    }

    /// The turn. If no event ended it, its stop is [`Stop::Interrupted`].
    ///
    /// # Errors
    ///
    /// The events do not make a turn.
    fn finish(self: Box<Self>) -> Result<Turn, ReplyError>;
}

/// Reads a streamed reply, wherever its chunks are split.
///
/// Reasoning that the text starts with is not passed on. But if a chat template opens `<think>`
/// itself, the reply has only the closing tag, and only [`Turn::text`] is without it.
///
/// ```
/// use tooldef::provider::{Ollama, Provider, Stop};
///
/// let mut stream = Ollama::new().stream();
/// assert_eq!(stream.push(br#"{"message":{"content":"Hel"#)?, "");
/// assert_eq!(stream.push(b"lo\"},\"done\":false}\n")?, "Hello");
/// assert_eq!(stream.finish()?.stop(), Stop::Interrupted);
/// # Ok::<(), tooldef::provider::ReplyError>(())
/// ```
#[must_use]
pub struct Stream {
    framing: Framing,
    assembler: Box<dyn Assembler>,
    /// The body so far, kept until the first event. A server may send an error or a page instead.
    before_events: Option<Vec<u8>>,
    is_something_else: bool,
    is_done: bool,
    reasoning: Option<Filter>,
    bytes: usize,
    limit: usize,
    failure: Option<ReplyError>,
}

impl Stream {
    /// A stream of server-sent events. A `[DONE]` ends it, and is not passed on.
    pub fn server_sent(assembler: impl Assembler + 'static) -> Self {
        let framing = Framing::ServerSent {
            lines: Lines::default(),
            data: String::new(),
        };
        Self::new(framing, assembler)
    }

    /// A stream with one event on each line.
    pub fn lines(assembler: impl Assembler + 'static) -> Self {
        Self::new(Framing::Lines(Lines::default()), assembler)
    }

    /// A stream of bare text, in which every run of whole characters is an event.
    pub(super) fn text(assembler: impl Assembler + 'static) -> Self {
        let mut stream = Self::new(Framing::Text(Vec::new()), assembler);
        stream.before_events = None;
        stream
    }

    fn new(framing: Framing, assembler: impl Assembler + 'static) -> Self {
        Self {
            framing,
            assembler: Box::new(assembler),
            before_events: Some(Vec::new()),
            is_something_else: false,
            is_done: false,
            reasoning: None,
            bytes: 0,
            limit: MAX_REPLY_BYTES,
            failure: None,
        }
    }

    /// Keeps reasoning that a server leaves in the text from being passed on.
    pub(super) fn hiding_reasoning(mut self) -> Self {
        self.reasoning = Some(Filter::default());
        self
    }

    pub(super) fn wrap<A: Assembler + 'static>(
        self,
        around: impl FnOnce(Box<dyn Assembler>) -> A,
    ) -> Self {
        let assembler = Box::new(around(self.assembler));
        Self { assembler, ..self }
    }

    /// Lowers the limit on the whole stream from 64 MiB.
    pub fn with_limit(mut self, bytes: usize) -> Self {
        self.limit = bytes.min(MAX_REPLY_BYTES);
        self
    }

    /// Takes the next bytes of the body, and returns the text that they complete.
    ///
    /// # Errors
    ///
    /// The stream reports an error, cannot be read, or is past its limit. It then stays failed.
    pub fn push(&mut self, chunk: &[u8]) -> Result<String, ReplyError> {
        self.read_within_limit(chunk.len(), |stream, text| {
            if let Some(before) = &mut stream.before_events {
                before.extend_from_slice(chunk);
            }
            if stream.is_something_else {
                return Ok(());
            }
            match stream.feed(chunk, text) {
                // It is a page, or an error on several lines, which `finish` reads as a whole.
                Err(error)
                    if error.kind() == ReplyErrorKind::NotJson
                        && stream.before_events.is_some() =>
                {
                    stream.is_something_else = true;
                    Ok(())
                }
                fed => fed,
            }
        })
    }

    /// Takes the JSON of one event that your client has already decoded, and returns its text.
    ///
    /// # Errors
    ///
    /// As for [`push`](Self::push).
    pub fn push_event(&mut self, data: &str) -> Result<String, ReplyError> {
        self.read_within_limit(data.len(), |stream, text| {
            stream.before_events = None;
            stream.is_done |= data.trim() == DONE;
            if stream.is_done || stream.framing.has_json() && is_keep_alive(data) {
                return Ok(());
            }
            stream.assembler.event(data, text)
        })
    }

    /// Whether the provider has marked the end of the reply. Stop reading then, since some servers
    /// keep the connection open.
    pub fn is_ended(&self) -> bool {
        self.is_done || self.assembler.is_ended()
    }

    /// Says that no more will come, and returns the text that was still held back, such as that of a
    /// last event without its line end. Call it before [`finish`](Self::finish) if you show the text.
    ///
    /// # Errors
    ///
    /// As for [`push`](Self::push).
    pub fn flush(&mut self) -> Result<String, ReplyError> {
        let mut text = self.read_within_limit(0, |stream, text| {
            if stream.is_something_else {
                return Ok(());
            }
            // If the last event lacks more than its line end, it is not JSON and was cut off.
            match stream.feed(stream.framing.terminator(), text) {
                Err(error) if error.kind() == ReplyErrorKind::NotJson => Ok(()),
                fed => fed,
            }
        })?;
        if let Some(filter) = &mut self.reasoning {
            text.push_str(&filter.flush());
        }
        Ok(text)
    }

    /// The turn. If the stream ended early, its stop is [`Stop::Interrupted`] and no call runs.
    ///
    /// # Errors
    ///
    /// The stream had failed, or the body was not a stream at all.
    pub fn finish(mut self) -> Result<Turn, ReplyError> {
        self.flush()?;
        let Some(body) = self.before_events else {
            return self.assembler.finish();
        };
        let could_be_stream = !self.is_something_else && self.framing.could_begin_with(&body);
        match reader::reply(&body, ArgumentsAt::Text(&[])) {
            Ok(reply) => Err(ReplyError::lacking("the events of a stream", &reply)),
            Err(error) if error.kind() == ReplyErrorKind::NotJson && could_be_stream => {
                Ok(Turn::builder().finish(Stop::Interrupted, None))
            }
            Err(error) => Err(error),
        }
    }

    fn read_within_limit(
        &mut self,
        bytes: usize,
        read: impl FnOnce(&mut Self, &mut String) -> Result<(), ReplyError>,
    ) -> Result<String, ReplyError> {
        let mut text = String::new();
        self.bytes = self.bytes.saturating_add(bytes);
        if self.failure.is_none() {
            self.failure = if self.bytes > self.limit {
                Some(ReplyError::too_large(self.limit))
            } else {
                read(self, &mut text).err()
            };
        }
        if let Some(filter) = &mut self.reasoning {
            text = filter.push(&text);
        }
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(text),
        }
    }

    fn feed(&mut self, chunk: &[u8], text: &mut String) -> Result<(), ReplyError> {
        let has_marker = matches!(self.framing, Framing::ServerSent { .. });
        let has_json = self.framing.has_json();
        let fed = self.framing.split(chunk, &mut |data| {
            if has_json && is_keep_alive(data) {
                return Ok(());
            }
            self.is_done |= has_marker && data.trim() == DONE;
            if !self.is_done {
                self.assembler.event(data, text)?;
                self.before_events = None;
            }
            Ok(())
        });
        if self.is_done { Ok(()) } else { fed }
    }
}

/// Some gateways keep a stream alive with events that are only `null`.
fn is_keep_alive(data: &str) -> bool {
    data.trim() == "null"
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("bytes", &self.bytes)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}
