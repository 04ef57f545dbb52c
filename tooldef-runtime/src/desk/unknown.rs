//! The calls whose outcome is unknown, and what an operator found out about them.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value;
use tooldef_ledger::store::StoreError;
use tooldef_ledger::{OperatorError, UnknownOutcome};

use super::{Act, Desk, parse};
use crate::dispatcher::{Dispatcher, DispatcherInner};
use crate::engine::Occasion;
use crate::envelope::{Encoded, Envelope, ErrorKind, Failure, Notes};
use crate::types::IdempotencyKey;

/// A call that began, and may or may not have had its effect. Its repeats do not run until it is
/// [resolved](Desk::resolve), unless its tool is safe to repeat.
#[derive(Clone, Debug)]
pub struct UnknownCall {
    outcome: UnknownOutcome,
    forwarded: IdempotencyKey,
    arguments: Value,
    plan: Option<Value>,
}

impl UnknownCall {
    fn new(outcome: UnknownOutcome) -> Self {
        Self {
            forwarded: IdempotencyKey::new(&outcome.forwarded),
            arguments: parse(&outcome.call.arguments),
            plan: outcome.plan.as_deref().map(parse),
            outcome,
        }
    }

    /// What to pass to [`resolve`](Desk::resolve). It names this very run, so a resolution that is
    /// sent twice cannot free a later one.
    pub fn id(&self) -> &str {
        &self.outcome.id
    }

    /// Its [key](crate::Observation::key) in the audit trail.
    pub fn key(&self) -> &str {
        self.outcome.row()
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.outcome.call.tool
    }

    /// The scope of the session that made the call.
    pub fn scope(&self) -> &str {
        &self.outcome.call.scope
    }

    /// The id of that session.
    pub fn session_id(&self) -> &str {
        &self.outcome.call.session_id
    }

    /// Who made the call, if its session [named](crate::Session::with_actor) anyone.
    pub fn actor(&self) -> Option<&str> {
        self.outcome.call.actor.as_deref()
    }

    /// The provider's id for the call.
    pub fn call_id(&self) -> Option<&str> {
        self.outcome.call.call_id.as_deref()
    }

    /// The key that the host gave the call.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.outcome.call.idempotency_key.as_deref()
    }

    /// The key that the tool was given to send downstream, if it takes one.
    pub fn forwarded_key(&self) -> &IdempotencyKey {
        &self.forwarded
    }

    /// The arguments, with their defaults. Sensitive ones are redacted.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// What it meant to do, if its tool has a [plan](crate::Plan).
    pub fn plan(&self) -> Option<&Value> {
        self.plan.as_ref()
    }

    /// The failure with which it ended, unless its process died first.
    pub fn error(&self) -> Option<&str> {
        self.outcome.error.as_deref()
    }

    /// When the call claimed its key, by the store's clock.
    pub fn started_at(&self) -> SystemTime {
        self.outcome.since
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

impl Desk {
    /// Up to `limit` of this scope's unknown outcomes. A call whose process died is among them once
    /// its [lease](crate::DispatcherBuilder::lease) has lapsed.
    ///
    /// # Errors
    ///
    /// The store failed, or holds a record of a newer format.
    pub async fn unknown(&self, limit: usize) -> Result<Vec<UnknownCall>, StoreError> {
        let mut outcomes = self.ledger().unknown(Some(&self.scope), "", limit).await?;
        outcomes.sort_by_key(|outcome| outcome.since);
        Ok(outcomes.into_iter().map(UnknownCall::new).collect())
    }

    /// Records what `by` found out about the unknown call `id`.
    ///
    /// # Errors
    ///
    /// The call's outcome is not unknown, the result breaks its schema, or the store failed.
    pub async fn resolve(
        &self,
        id: &str,
        resolution: Resolution,
        by: &str,
    ) -> Result<(), ResolveError> {
        resolve(&self.dispatcher, Some(&self.scope), id, resolution, by).await
    }
}

impl<S> Dispatcher<S> {
    /// Up to `limit` unknown outcomes of all scopes, in the order of their ids. For the next page, pass
    /// the last id as `after`. The [desk](Self::desk) has those of one scope.
    ///
    /// # Errors
    ///
    /// The store failed, or holds a record of a newer format.
    pub async fn unknown_calls(
        &self,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<UnknownCall>, StoreError> {
        let outcomes = self
            .inner
            .engine
            .ledger
            .unknown(None, after.unwrap_or(""), limit)
            .await?;
        Ok(outcomes.into_iter().map(UnknownCall::new).collect())
    }

    /// Records what `operator` found out about the unknown call `id`, whatever its scope.
    ///
    /// # Errors
    ///
    /// The same as those of [`Desk::resolve`].
    pub async fn resolve_as(
        &self,
        operator: &str,
        id: &str,
        resolution: Resolution,
    ) -> Result<(), ResolveError> {
        resolve(&self.inner, None, id, resolution, operator).await
    }
}

async fn resolve(
    dispatcher: &Arc<DispatcherInner>,
    scope: Option<&str>,
    id: &str,
    resolution: Resolution,
    operator: &str,
) -> Result<(), ResolveError> {
    let engine = &dispatcher.engine;
    let outcome = engine.ledger.find_unknown(id).await.map_err(unresolved)?;
    let call = outcome.call.clone();
    if scope.is_some_and(|scope| scope != call.scope) {
        return Err(ResolveError::NotUnknown);
    }
    let mut envelope = match resolution {
        Resolution::Done(value) => {
            let tool = dispatcher.catalogue.get(&call.tool);
            if let Some(tool) = tool {
                crate::types::check_result(&tool.definition, &value)
                    .map_err(|violation| ResolveError::InvalidResult(violation.to_string()))?;
            }
            let value = Encoded::new(&value)
                .map_err(|error| ResolveError::InvalidResult(error.to_string()))?;
            Envelope::new(Ok(value.into()), &engine.settings.limits)
        }
        Resolution::NotDone => {
            let text = format!(
                "`{}` failed: an operator found that it had no effect",
                call.tool
            );
            engine.failed(Failure::new(ErrorKind::Failed, text))
        }
    };
    let result = envelope.is_ok().then(|| envelope.to_stored());
    envelope.set_notes(Notes {
        key: Some(outcome.row().to_owned()),
        plan: outcome.plan.as_deref().map(parse),
        approver: outcome.approver.clone(),
    });
    let act = Act::new(dispatcher, Occasion::Resolved, Some(operator));
    let resolved = engine
        .ledger
        .resolve(&outcome, result, move |()| act.report(&call, &envelope));
    resolved.await.map_err(unresolved)
}

fn unresolved(error: OperatorError) -> ResolveError {
    match error {
        OperatorError::Store(error) => ResolveError::Store(error),
        OperatorError::Stale | OperatorError::NeedsReviewer => ResolveError::NotUnknown,
    }
}
