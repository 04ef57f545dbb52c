use std::fmt;
use std::time::Duration;

use crate::provider::{ReplyError, ReplyErrorKind};

/// Why a model call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is wrong or a key is missing. Nothing was sent.
    Settings,
    /// The provider would refuse one of the tools. Nothing was sent.
    Schema,
    /// The reply did not end in time. It is not retried.
    Timeout,
    /// No connection could be made. It is retried once.
    Connection,
    /// The connection or the stream ended before the reply did. A lost connection is retried,
    /// unless text has been passed on.
    Interrupted,
    /// The reply is not JSON, whatever its status: a proxy's page, say.
    NotJson,
    /// The provider answered with an error, by its status or in the body.
    Provider,
    /// The reply is JSON, but not in the provider's format.
    Unexpected,
    /// The reply is past the size limit.
    TooLarge,
}

/// A failed model call. Its message has the whole cause, and never the key.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    pub(super) message: String,
    pub(super) status: Option<u16>,
    pub(super) attempts: u32,
    pub(super) retry_after: Option<Duration>,
    /// Whether another try may fare better.
    pub(super) is_transient: bool,
}

impl Error {
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            status: None,
            attempts: 0,
            retry_after: None,
            is_transient: false,
        }
    }

    pub(super) fn setting(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Settings, message)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The HTTP status of the last reply.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// How many times the request was tried.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// How long the server asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.attempts > 1 {
            write!(f, "after {} attempts, ", self.attempts)?;
        }
        if let Some(status) = self.status {
            write!(f, "HTTP {status}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<ReplyError> for Error {
    fn from(error: ReplyError) -> Self {
        let kind = match error.kind() {
            ReplyErrorKind::Provider => ErrorKind::Provider,
            ReplyErrorKind::NotJson => ErrorKind::NotJson,
            ReplyErrorKind::Unexpected => ErrorKind::Unexpected,
            ReplyErrorKind::TooLarge => ErrorKind::TooLarge,
        };
        Self {
            retry_after: error.retry_after(),
            is_transient: error.is_transient(),
            ..Self::new(kind, error.to_string())
        }
    }
}

/// The innermost cause, which is the one that says what happened. The outer ones hold the URL.
pub(super) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
