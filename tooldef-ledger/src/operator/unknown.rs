//! A call whose outcome is unknown, and what an operator found out about it.

use std::error::Error;
use std::fmt;
use std::time::SystemTime;

use serde_json::Value;

use super::{row_of, run_id};
use crate::claim::Claim;
use crate::store::{Record, StoreError};
use crate::{Call, IdempotencyKey, to_value};

/// A call that began, and may or may not have had its effect. Its repeats do not run until it is
/// resolved (`Desk::resolve`), unless its tool is safe to repeat.
#[derive(Clone, Debug)]
pub struct UnknownCall {
    /// Its row, and a hash of its owner.
    id: String,
    call: Call,
    forwarded: IdempotencyKey,
    arguments: Value,
    plan: Option<Value>,
    approver: Option<String>,
    error: Option<String>,
    since: SystemTime,
    pub(super) accounts: Vec<String>,
}

impl UnknownCall {
    pub(super) fn read(row: &str, record: &Record) -> Result<Self, StoreError> {
        let claim = Claim::read(row, record)?;
        let id = run_id(row, &claim);
        let Some(run) = claim.run else {
            return Err(StoreError::new("an unfinished record has no call"));
        };
        Ok(Self {
            id,
            forwarded: IdempotencyKey::new(&run.forwarded),
            arguments: to_value(&run.call.arguments),
            call: run.call,
            plan: run.plan.map(|plan| to_value(&plan.shown)),
            approver: run.approver,
            error: run.error,
            since: record.since.into(),
            accounts: run.spent.into_iter().map(|spent| spent.account).collect(),
        })
    }

    #[doc(hidden)]
    pub fn recorded(&self) -> &Call {
        &self.call
    }

    #[doc(hidden)]
    pub fn approver(&self) -> Option<&str> {
        self.approver.as_deref()
    }

    /// What to pass to `Desk::resolve`. It names this very run, so a resolution that is
    /// sent twice cannot free a later one.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its key (`Observation::key`) in the audit trail.
    pub fn key(&self) -> &str {
        row_of(&self.id)
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.call.tool
    }

    /// The scope of the session that made the call.
    pub fn scope(&self) -> &str {
        &self.call.scope
    }

    /// The id of that session.
    pub fn session_id(&self) -> &str {
        &self.call.session_id
    }

    /// Who made the call, if its session named (`Session::with_actor`) anyone.
    pub fn actor(&self) -> Option<&str> {
        self.call.actor.as_deref()
    }

    /// The provider's id for the call.
    pub fn call_id(&self) -> Option<&str> {
        self.call.call_id.as_deref()
    }

    /// The key that the host gave the call.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.call.idempotency_key.as_deref()
    }

    /// The key that the tool was given to send downstream, if it takes one.
    pub fn forwarded_key(&self) -> &IdempotencyKey {
        &self.forwarded
    }

    /// The arguments, with their defaults. Sensitive ones are redacted.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// What it meant to do, if its tool has a `Plan`.
    pub fn plan(&self) -> Option<&Value> {
        self.plan.as_ref()
    }

    /// The failure with which it ended, unless its process died first.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    /// When the call claimed its key, by the store's clock.
    pub fn started_at(&self) -> SystemTime {
        self.since
    }
}

/// What an operator found out about an [`UnknownCall`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Resolution {
    /// It took effect. A repeat gets this value as a success.
    Done(Value),
    /// It had no effect, and will have none: make sure that its process is gone, and not just
    /// stalled. What it spent is given back, and a repeat runs afresh.
    NotDone,
}

impl Resolution {
    #[doc(hidden)]
    pub fn into_result(self) -> Option<Value> {
        match self {
            Self::Done(value) => Some(value),
            Self::NotDone => None,
        }
    }
}

/// Why an [`UnknownCall`] was not resolved.
#[derive(Debug)]
#[non_exhaustive]
pub enum ResolveError {
    /// There is no such call, or it is running, or it has reported or been resolved since.
    NotUnknown,
    /// The tool could not have returned this value, for this reason. The call stays unknown.
    InvalidResult(String),
    /// The store failed. If the resolution may have landed, it is completed and audited once the store
    /// is back.
    Store(StoreError),
}

impl From<StoreError> for ResolveError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl fmt::Display for ResolveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotUnknown => f.write_str("no call with this id has an unknown outcome"),
            Self::InvalidResult(reason) => {
                write!(f, "the result breaks the tool's output schema: {reason}")
            }
            Self::Store(_) => f.write_str("the store failed"),
        }
    }
}

impl Error for ResolveError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Store(error) => Some(error),
            _ => None,
        }
    }
}
