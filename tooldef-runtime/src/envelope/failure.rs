//! A failure on its way to an envelope, and the sentences that several stages share.

use std::error::Error;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use tooldef_schema::Violations;

use super::{Detail, Effect, ErrorKind};
use crate::types::{Limits, PendingCall, ToolError};
use crate::util::{BoxError, abridge, random_token, sentence};

const WARNING: &str = " It may have had an effect, so check before calling again.";

/// Boxed, so that results on the good path stay small.
#[derive(Clone, Debug)]
pub(crate) struct Failure(Box<FailureInner>);

#[derive(Clone, Debug)]
pub(crate) struct FailureInner {
    pub(crate) sentence: String,
    pub(crate) detail: Detail,
    pub(crate) cause: Option<Arc<dyn Error + Send + Sync>>,
    pub(crate) pending: Option<PendingCall>,
}

impl Failure {
    /// A failure without effect.
    #[cold]
    pub(crate) fn new(kind: ErrorKind, text: String) -> Self {
        Self::from_parts(sentence(text), Detail::new(kind, Effect::None))
    }

    pub(crate) fn from_parts(sentence: String, detail: Detail) -> Self {
        Self(Box::new(FailureInner {
            sentence,
            detail,
            cause: None,
            pending: None,
        }))
    }

    pub(crate) fn invalid(tool: &str, mut found: Violations) -> Self {
        let more = if found.more { "; and more" } else { "" };
        let clauses = found.take_clauses();
        let text = format!("Invalid arguments for `{tool}`: {clauses}{more}");
        let mut failure = Self::new(ErrorKind::InvalidArguments, text);
        failure.detail.violations = found.first;
        failure
    }

    pub(crate) fn internal(tool: &str, cause: impl Into<BoxError>) -> Self {
        let mut reference = random_token();
        reference.truncate(12);
        let text = format!("`{tool}` met an internal error (reference {reference})");
        let mut failure = Self::new(ErrorKind::Internal, text).caused_by(cause);
        failure.detail.reference = Some(reference);
        failure
    }

    pub(crate) fn cancelled(tool: &str) -> Self {
        Self::new(ErrorKind::Cancelled, format!("`{tool}` was cancelled"))
    }

    pub(crate) fn denied(tool: &str, reason: &str) -> Self {
        Self::new(
            ErrorKind::Denied,
            format!("The call to `{tool}` was denied: {reason}"),
        )
    }

    /// What a body's error means for the model.
    pub(crate) fn from_tool(tool: &str, error: ToolError) -> Self {
        let error = *error.0;
        let Some(message) = error.message else {
            let cause = error.cause.unwrap_or_else(|| "no cause was given".into());
            return Self::internal(tool, cause).possible_if(!error.no_effect);
        };
        let mut failure = if error.transient {
            let text = format!("`{tool}` is unavailable: {message}");
            Self::new(ErrorKind::Unavailable, text).retry_after(error.retry_after)
        } else {
            Self::new(ErrorKind::Failed, format!("`{tool}` failed: {message}"))
        };
        failure.cause = error.cause.map(Arc::from);
        failure.possible_if(!error.no_effect)
    }

    pub(crate) fn retry_after(mut self, delay: Option<Duration>) -> Self {
        let millis = delay.map(|delay| delay.as_nanos().div_ceil(1_000_000));
        self.detail.retry_after_ms = millis.map(|millis| millis.try_into().unwrap_or(u64::MAX));
        self
    }

    /// For where the runtime knows better than the error, as when no body has started.
    pub(crate) fn without_effect(mut self) -> Self {
        self.detail.effect = Effect::None;
        self
    }

    pub(crate) fn caused_by(mut self, cause: impl Into<BoxError>) -> Self {
        self.cause = Some(Arc::from(cause.into()));
        self
    }

    /// Adds to what may have happened; it never takes a possible effect back.
    pub(crate) fn possible_if(mut self, possible: bool) -> Self {
        if possible {
            self.detail.effect = Effect::Possible;
        }
        self
    }

    pub(crate) fn is_possible(&self) -> bool {
        self.detail.effect == Effect::Possible
    }

    /// Finishes the sentence, once the effect of every attempt is known.
    pub(crate) fn sealed(mut self, limits: &Limits) -> Self {
        let warning = if self.is_possible() { WARNING } else { "" };
        let room = limits.error_bytes().saturating_sub(warning.len());
        self.sentence = format!("{}{warning}", abridge(&self.sentence, room));
        self
    }
}

impl Deref for Failure {
    type Target = FailureInner;

    fn deref(&self) -> &FailureInner {
        &self.0
    }
}

impl DerefMut for Failure {
    fn deref_mut(&mut self) -> &mut FailureInner {
        &mut self.0
    }
}
