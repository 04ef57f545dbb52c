//! The one answer to every call.

mod encoded;
mod failure;
mod kind;
mod stored;
mod view;
mod wire;

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;
use tooldef_schema::Violation;

pub use encoded::Encoded;
pub(crate) use failure::Failure;
pub use kind::{Effect, ErrorKind};
pub use view::ModelView;
pub(crate) use wire::{Detail, Wire};

use crate::types::{Limits, Media, PendingCall, Repair};

/// The answer to a call. As JSON it always has the same four keys:
///
/// ```json
/// {"ok":true,"value":42,"error":null,"detail":null}
/// {"ok":false,"value":null,"error":"`pay` was cancelled.","detail":{"kind":"cancelled","effect":"none"}}
/// ```
///
/// `Display` and `Serialize` write that JSON whole, and [`for_model`](Self::for_model) writes it
/// within the limits. The cause, attempts, duration, replay mark, repairs, media and pending call
/// are the host's side, and are never serialised.
#[derive(Clone, Debug)]
pub struct Envelope {
    outcome: Result<Encoded, Failure>,
    parsed: OnceLock<Box<Value>>,
    pub(crate) attempts: u32,
    pub(crate) replay: bool,
    pub(crate) duration: Duration,
    result_limit: usize,
    media_limit: usize,
    /// Boxed because most calls have none of it.
    extras: Option<Box<Extras>>,
}

#[derive(Clone, Debug, Default)]
struct Extras {
    repairs: Vec<Repair>,
    notes: Notes,
}

/// What observers are told of a call beside its answer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    /// The row of its key.
    pub(crate) key: Option<String>,
    pub(crate) plan: Option<Value>,
    pub(crate) approver: Option<String>,
}

impl Envelope {
    #[inline]
    pub(crate) fn new(outcome: Result<Encoded, Failure>, limits: &Limits) -> Self {
        Self::as_written(outcome.map_err(|failure| failure.sealed(limits)), limits)
    }

    #[inline]
    fn as_written(outcome: Result<Encoded, Failure>, limits: &Limits) -> Self {
        Self {
            outcome,
            parsed: OnceLock::new(),
            attempts: 0,
            replay: false,
            duration: Duration::ZERO,
            result_limit: limits.result_bytes(),
            media_limit: limits.media_bytes(),
            extras: None,
        }
    }

    #[inline]
    pub(crate) fn set_repairs(&mut self, repairs: Vec<Repair>) {
        if !repairs.is_empty() {
            self.extras.get_or_insert_default().repairs = repairs;
        }
    }

    pub(crate) fn set_notes(&mut self, notes: Notes) {
        self.extras.get_or_insert_default().notes = notes;
    }

    pub(crate) fn notes(&self) -> Option<&Notes> {
        Some(&self.extras.as_ref()?.notes)
    }

    /// What the model is sent in place of the value.
    pub(crate) fn shown(&self) -> Option<&Value> {
        self.outcome.as_ref().ok()?.shown()
    }

    #[inline]
    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.outcome.as_ref().err()
    }

    /// Whether the tool succeeded.
    pub fn is_ok(&self) -> bool {
        self.outcome.is_ok()
    }

    /// A success's whole result, as the JSON text that the tool's type wrote.
    pub fn value_json(&self) -> Option<&str> {
        self.outcome.as_ref().ok().map(Encoded::as_str)
    }

    /// A success's whole result, parsed on first use. One that nests deeper than serde_json reads
    /// (128 levels) is given as a string of its JSON, and an integer of more than 64 bits as a string
    /// of its digits.
    pub fn value(&self) -> Option<&Value> {
        let value = self.outcome.as_ref().ok()?;
        Some(self.parsed.get_or_init(|| Box::new(value.to_value())))
    }

    /// A failure's sentence for the model.
    pub fn error(&self) -> Option<&str> {
        Some(&self.failure()?.sentence)
    }

    /// Why the call failed.
    pub fn kind(&self) -> Option<ErrorKind> {
        Some(self.failure()?.detail.kind)
    }

    /// Whether the failed call may have changed something.
    pub fn effect(&self) -> Option<Effect> {
        Some(self.failure()?.detail.effect)
    }

    /// For `invalid_arguments`, the first violations.
    pub fn violations(&self) -> &[Violation] {
        self.failure().map_or(&[], |f| &f.detail.violations)
    }

    /// For `unknown_tool`, the names that are listed to the session, up to 128.
    pub fn available(&self) -> &[String] {
        let names = self.failure().and_then(|f| f.detail.available.as_deref());
        names.unwrap_or_default()
    }

    /// For `internal`, the reference that the model was given. The log has it beside the cause.
    pub fn reference(&self) -> Option<&str> {
        self.failure()?.detail.reference.as_deref()
    }

    /// For `unavailable`, or a call past a cap, how long to wait before calling again.
    pub fn retry_after(&self) -> Option<Duration> {
        let millis = self.failure()?.detail.retry_after_ms;
        millis.map(Duration::from_millis)
    }

    /// The error or panic behind a failure. It may hold secrets.
    pub fn cause(&self) -> Option<&(dyn Error + Send + Sync + 'static)> {
        self.failure()?.cause.as_deref()
    }

    /// For `approval_required`, the call to put before a person.
    pub fn pending(&self) -> Option<&PendingCall> {
        self.failure()?.pending.as_ref()
    }

    /// How many times the body was started for this call.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// How long the dispatch took.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Whether this is the stored answer to an earlier call under the same key.
    pub fn is_replay(&self) -> bool {
        self.replay
    }

    /// Everything that the tool attached. A replay has none.
    pub fn media(&self) -> &[Media] {
        self.outcome.as_ref().map_or(&[], Encoded::media)
    }

    /// What the dispatcher's repairer changed in the arguments.
    pub fn repairs(&self) -> &[Repair] {
        self.extras.as_ref().map_or(&[], |extras| &extras.repairs)
    }
}
