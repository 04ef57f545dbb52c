use std::time::Duration;

use tooldef_runtime::__private::error_flags;

use crate::{ErrorKind, ToolError};

/// What a [`ToolError`] tells the dispatcher. Its cause is its [`source`](std::error::Error::source).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorView {
    message: Option<String>,
    is_transient: bool,
    has_no_effect: bool,
    retry_after: Option<Duration>,
}

impl ErrorView {
    /// Looks into `error`.
    #[must_use]
    pub fn of(error: &ToolError) -> Self {
        let (message, is_transient, has_no_effect, retry_after) = error_flags(error);
        Self {
            message: message.map(str::to_owned),
            is_transient,
            has_no_effect,
            retry_after,
        }
    }

    /// The kind of the envelope: `Failed`, `Unavailable` for a transient error, or `Internal`.
    pub fn kind(&self) -> ErrorKind {
        if self.message.is_none() {
            ErrorKind::Internal
        } else if self.is_transient {
            ErrorKind::Unavailable
        } else {
            ErrorKind::Failed
        }
    }

    /// What the model may read. An internal error has nothing for it.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// Whether the tool states that it changed nothing.
    pub fn has_no_effect(&self) -> bool {
        self.has_no_effect
    }

    /// The delay that it asks for before a retry.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}
