//! Streamed replies: fragments in, a turn out.

mod framing;

use std::fmt;

use framing::Framing;

use super::json::{self, ArgumentsAt};
use super::{MAX_REPLY_BYTES, ReplyError, ReplyErrorKind, Stop, Turn};

/// Puts a [`Turn`] together from one provider's events, for a provider of your own.
pub trait Assembler: Send {
    /// Takes one event's data, and appends any text for the user to `text`.
    ///
    /// # Errors
    ///
    /// The event reports an error or cannot be read.
    fn event(&mut self, data: &str, text: &mut String) -> Result<(), ReplyError>;

    /// The turn. If no event ended it, its stop is [`Stop::Interrupted`].
    ///
    /// # Errors
    ///
    /// The events do not make a turn.
    fn finish(self: Box<Self>) -> Result<Turn, ReplyError>;
}

/// Reads a streamed reply, wherever its chunks are split.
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
    /// All that came, until there is an event: a server may answer with something else.
    before_events: Option<Vec<u8>>,
    is_something_else: bool,
    bytes: usize,
    limit: usize,
    failure: Option<ReplyError>,
}

impl Stream {
    /// A stream of server-sent events. A `[DONE]` is not passed on.
    pub fn server_sent(assembler: impl Assembler + 'static) -> Self {
        Self::new(Framing::server_sent(), assembler)
    }

    /// A stream with one event on each line.
    pub fn lines(assembler: impl Assembler + 'static) -> Self {
        Self::new(Framing::Lines(Vec::new()), assembler)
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
            bytes: 0,
            limit: MAX_REPLY_BYTES,
            failure: None,
        }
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
            stream.feed(chunk, text)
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
            match data.trim() {
                framing::DONE => Ok(()),
                _ => stream.assembler.event(data, text),
            }
        })
    }

    /// The turn. If the stream ended early, its stop is [`Stop::Interrupted`] and no call runs.
    ///
    /// # Errors
    ///
    /// The stream had failed, or the body was not a stream at all.
    pub fn finish(mut self) -> Result<Turn, ReplyError> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        let is_stream = !self.is_something_else;
        // The last event may lack only its line end. If it lacks more, it is not JSON.
        match self.feed(self.framing.terminator(), &mut String::new()) {
            Err(error) if error.kind() != ReplyErrorKind::NotJson => return Err(error),
            _ => {}
        }
        match self.before_events {
            None => self.assembler.finish(),
            Some(body) => match json::reply(&body, ArgumentsAt::Text(&[])) {
                Ok(reply) => Err(ReplyError::lacking("the events of a stream", &reply)),
                Err(error) if error.kind() != ReplyErrorKind::NotJson => Err(error),
                Err(error) if !is_stream || !self.framing.could_begin_with(&body) => Err(error),
                Err(_) => Ok(Turn::builder().finish(Stop::Interrupted, None)),
            },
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
        self.failure.clone().map_or(Ok(text), Err)
    }

    fn feed(&mut self, chunk: &[u8], text: &mut String) -> Result<(), ReplyError> {
        if self.is_something_else {
            return Ok(());
        }
        let fed = self.framing.split(chunk, &mut |data| {
            self.assembler.event(data, text)?;
            self.before_events = None;
            Ok(())
        });
        match fed {
            // A page, or an error on several lines: `finish` looks at it as a whole.
            Err(error)
                if error.kind() == ReplyErrorKind::NotJson && self.before_events.is_some() =>
            {
                self.is_something_else = true;
                Ok(())
            }
            fed => fed,
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("bytes", &self.bytes)
            .field("failure", &self.failure)
            .finish_non_exhaustive()
    }
}
