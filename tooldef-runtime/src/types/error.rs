use std::borrow::Cow;
use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use crate::util::{BoxError, Panic, error_chain};

/// Why a tool failed, and whether the model may read it.
///
/// | Made by | Envelope | The model reads |
/// |---|---|---|
/// | [`new`](Self::new), `?` on a string or an [`ExpectedError`] | `failed` | the message |
/// | [`transient`](Self::transient) | `unavailable`, after any retries | the message |
/// | [`internal`](Self::internal), `?` on an `io::Error` or a boxed error | `internal` | a reference |
///
/// ```
/// use tooldef::ToolError;
///
/// fn close(order: &str) -> Result<u64, ToolError> {
///     if order.is_empty() {
///         return Err(ToolError::new("there is no such order").no_effect());
///     }
///     order.parse().map_err(ToolError::internal)
/// }
/// ```
#[derive(Debug)]
#[must_use]
pub struct ToolError(pub(crate) Box<ToolErrorInner>);

#[derive(Debug)]
pub(crate) struct ToolErrorInner {
    /// `None` where nothing was written for the model.
    pub(crate) message: Option<String>,
    pub(crate) cause: Option<BoxError>,
    pub(crate) transient: bool,
    pub(crate) no_effect: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl ToolError {
    fn from_parts(message: Option<String>, cause: Option<BoxError>) -> Self {
        Self(Box::new(ToolErrorInner {
            message,
            cause,
            transient: false,
            no_effect: false,
            retry_after: None,
        }))
    }

    /// An expected failure, with a message written for the model. It is not retried.
    pub fn new(message: impl Into<String>) -> Self {
        Self::from_parts(Some(message.into()), None)
    }

    /// A failure that may pass, with a message written for the model.
    /// It is retried if the tool is safe to repeat.
    pub fn transient(message: impl Into<String>) -> Self {
        let mut error = Self::new(message);
        error.0.transient = true;
        error
    }

    /// A failure whose text may hold secrets. Only the host sees `cause`.
    pub fn internal(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::from_parts(None, Some(cause.into()))
    }

    /// States that the tool changed nothing, so that it is safe to call again.
    pub fn no_effect(mut self) -> Self {
        self.0.no_effect = true;
        self
    }

    /// Asks for at least `delay` before a transient failure is retried.
    /// It does not make any other failure transient.
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.0.retry_after = Some(delay);
        self
    }

    /// Gives the host the error behind this one. The model never sees it.
    pub fn with_cause(mut self, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        self.0.cause = Some(cause.into());
        self
    }
}

/// The message of `error`, whether it is transient, whether it had no effect, and its delay.
pub fn error_flags(error: &ToolError) -> (Option<&str>, bool, bool, Option<Duration>) {
    let error = &error.0;
    (
        error.message.as_deref(),
        error.transient,
        error.no_effect,
        error.retry_after,
    )
}

/// Shows only what a model may read; an internal cause is the [`source`](Error::source).
impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.message.as_deref().unwrap_or("internal error"))
    }
}

impl Error for ToolError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.0.cause.as_deref()?)
    }
}

/// Marks an error type whose `Display` is written for the model. Its sources go to the host only.
///
/// ```
/// #[derive(Debug)]
/// struct OutOfStock;
///
/// impl std::fmt::Display for OutOfStock {
///     fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
///         f.write_str("that item is out of stock")
///     }
/// }
///
/// impl std::error::Error for OutOfStock {}
///
/// impl tooldef::ExpectedError for OutOfStock {
///     fn has_no_effect(&self) -> bool {
///         true
///     }
/// }
/// ```
pub trait ExpectedError: Error + Send + Sync + 'static {
    /// Whether the same call may succeed later. See [`ToolError::transient`].
    fn is_transient(&self) -> bool {
        false
    }

    /// Whether the tool is sure to have changed nothing. See [`ToolError::no_effect`].
    fn has_no_effect(&self) -> bool {
        false
    }

    /// How long to wait before a retry. See [`ToolError::retry_after`].
    fn retry_after(&self) -> Option<Duration> {
        None
    }
}

impl<E: ExpectedError> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(Box::new(ToolErrorInner {
            message: Some(error.to_string()),
            transient: error.is_transient(),
            no_effect: error.has_no_effect(),
            retry_after: error.retry_after(),
            cause: Some(Box::new(error)),
        }))
    }
}

impl From<String> for ToolError {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for ToolError {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl From<Cow<'_, str>> for ToolError {
    fn from(message: Cow<'_, str>) -> Self {
        Self::new(message)
    }
}

impl From<io::Error> for ToolError {
    fn from(cause: io::Error) -> Self {
        Self::internal(cause)
    }
}

impl From<Box<dyn Error + Send + Sync>> for ToolError {
    fn from(cause: Box<dyn Error + Send + Sync>) -> Self {
        Self::internal(cause)
    }
}

/// The error cannot leave its thread, so the host gets its text and that of its sources.
impl From<Box<dyn Error>> for ToolError {
    fn from(cause: Box<dyn Error>) -> Self {
        Self::internal(error_chain(&*cause))
    }
}

impl From<Panic> for ToolError {
    fn from(panic: Panic) -> Self {
        Self::internal(panic)
    }
}

/// What the application's code returned, or its panic as an internal error.
#[inline]
pub(crate) fn or_panic<T>(caught: Result<Result<T, ToolError>, Panic>) -> Result<T, ToolError> {
    caught?
}
