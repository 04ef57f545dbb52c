use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a call failed: the envelope's `detail.kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// No such tool is registered, or it is hidden from this session.
    UnknownTool,
    /// The arguments do not parse, or were cut off.
    MalformedArguments,
    /// The arguments parse, but break the schema.
    InvalidArguments,
    /// The call is past a limit.
    TooLarge,
    /// An authoriser, a person or a cap said no.
    Denied,
    /// A person must say yes first.
    ApprovalRequired,
    /// The tool reported an expected failure.
    Failed,
    /// A transient failure had no retry left, the store could not be used, or an earlier write of
    /// the batch has not ended.
    Unavailable,
    /// A panic, or an error that was not written for the model.
    Internal,
    /// A timeout or the deadline passed.
    Timeout,
    /// The host cancelled the call or its session.
    Cancelled,
    /// The idempotency key was used by another call, or by this one so long ago that its result is
    /// no longer kept.
    Conflict,
    /// The first call under the key is still running.
    InProgress,
    /// The first call under the key may or may not have had its effect.
    OutcomeUnknown,
}

impl ErrorKind {
    /// The kind as the envelope spells it, such as `unknown_tool`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::UnknownTool => "unknown_tool",
            Self::MalformedArguments => "malformed_arguments",
            Self::InvalidArguments => "invalid_arguments",
            Self::TooLarge => "too_large",
            Self::Denied => "denied",
            Self::ApprovalRequired => "approval_required",
            Self::Failed => "failed",
            Self::Unavailable => "unavailable",
            Self::Internal => "internal",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
            Self::Conflict => "conflict",
            Self::InProgress => "in_progress",
            Self::OutcomeUnknown => "outcome_unknown",
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Whether a failed call may have changed something: the envelope's `detail.effect`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// No body started, the tool is read-only, or the tool said so.
    None,
    /// An attempt, or an earlier call under the same key, may have changed something.
    Possible,
}
