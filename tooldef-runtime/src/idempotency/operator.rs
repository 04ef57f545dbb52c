//! Lists the calls whose outcome is unknown, and records what an operator found out about them.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::key::key_in_use;
use crate::engine::{Caller, Engine, Observation, ObservedArguments, Occasion};
use crate::envelope::{Encoded, Envelope, ErrorKind, Failure, KeyInUse};
use crate::records::{
    Acquired, Alias, Lease, MarkerChange, Records, ResendMarker, Settlement, StoredCall,
    StoredResult,
};
use crate::store::{Record, StoreError};
use crate::tool::Catalogue;
use crate::types::{IdempotencyKey, ToolDefinition};
use crate::util::{from_unix_millis, is_token};

/// A keyed call that started and never reported. Its repeats do not run until it is
/// [resolved](crate::Dispatcher::resolve), unless the tool forwards its key.
#[derive(Clone, Debug)]
pub struct UnknownCall {
    key: KeyInUse,
    call: StoredCall<'static>,
}

impl UnknownCall {
    fn read(record: &Record) -> Result<Self, StoreError> {
        Ok(Self {
            key: key_in_use(&record.key, &record.fingerprint),
            call: StoredCall::read(&record.call)?,
        })
    }

    /// What to pass to [`resolve`](crate::Dispatcher::resolve).
    pub fn id(&self) -> &str {
        &self.key.id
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

    /// Who made the call, if its session [named](crate::Session::with_actor) anyone.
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
        &self.key.forwarded
    }

    /// The arguments, with their defaults. Sensitive ones are redacted.
    pub fn arguments(&self) -> &Value {
        &self.call.arguments
    }

    /// When the call claimed its key, by its own host's clock.
    pub fn started_at(&self) -> SystemTime {
        from_unix_millis(self.call.started_at_ms)
    }
}

/// What an operator found out about an [`UnknownCall`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Resolution {
    /// It took effect. A repeat gets this value as a success.
    Done(Value),
    /// It had no effect, and will have none. A repeat runs afresh.
    NotDone,
}

/// Why an [`UnknownCall`] was not resolved.
#[derive(Debug)]
#[non_exhaustive]
pub enum ResolveError {
    /// There is no such call, or it is running, or it has reported or been resolved since.
    NotUnknown,
    /// The store failed.
    Store(StoreError),
}

impl From<StoreError> for ResolveError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl fmt::Display for ResolveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotUnknown => "no call with this id has an unknown outcome",
            Self::Store(_) => "the store failed",
        })
    }
}

impl Error for ResolveError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::NotUnknown => None,
            Self::Store(error) => Some(error),
        }
    }
}

pub(crate) async fn list_unknown(
    engine: &Engine,
    after: Option<&str>,
    limit: usize,
) -> Result<Vec<UnknownCall>, StoreError> {
    let records = engine.records.unknown(after.unwrap_or(""), limit).await?;
    records.iter().map(UnknownCall::read).collect()
}

pub(crate) async fn resolve(
    engine: &Arc<Engine>,
    catalogue: &Catalogue,
    id: &str,
    resolution: Resolution,
    operator: Option<&str>,
) -> Result<(), ResolveError> {
    let records = &engine.records;
    if !is_token(id) {
        return Err(ResolveError::NotUnknown);
    }
    let record = records.get(id).await?.filter(Record::is_unknown);
    let record = record.ok_or(ResolveError::NotUnknown)?;
    let UnknownCall { key, call } = UnknownCall::read(&record)?;
    let (mut envelope, settlement) = match resolution {
        Resolution::Done(value) => {
            let value = Encoded::new(&value).map_err(StoreError::new)?;
            let envelope = Envelope::new(Ok(value.into()), &engine.settings.limits);
            let result = StoredResult::write_envelope(&envelope, &call.result_context());
            (envelope, Settlement::Finished(result))
        }
        Resolution::NotDone => {
            let text = format!(
                "`{}` failed: an operator found that it had no effect",
                call.tool
            );
            let envelope = engine.failed(Failure::new(ErrorKind::Failed, text));
            (envelope, Settlement::Released)
        }
    };

    // It takes a new owner, so that the first one cannot record over the operator's word.
    let mut lease = Lease::new(records, id, true);
    lease.alias = alias_of(records, id, &call).await?;
    let taken = timeout(
        records.timing.store_timeout,
        lease.take_over(records, record.owner),
    );
    let taken = taken.await.map_err(|_| records.timed_out())??;
    if !matches!(taken, Acquired::Ours) {
        return Err(ResolveError::NotUnknown);
    }

    envelope.set_key(key);
    let decided = DecidedCall {
        engine: Arc::clone(engine),
        tool: catalogue
            .get(&call.tool)
            .map(|tool| tool.definition.clone()),
        operator: operator.map(str::to_owned),
        call,
        envelope,
        lease,
        settlement,
    };
    let (reply, first_try) = oneshot::channel();
    tokio::spawn(decided.record(reply));
    first_try.await.map_err(StoreError::new)?
}

/// An operator's word on its way to the store. It has a task of its own, so that it reaches the
/// auditors even if the store's answer is lost or the operator's request is dropped.
struct DecidedCall {
    engine: Arc<Engine>,
    tool: Option<ToolDefinition>,
    operator: Option<String>,
    call: StoredCall<'static>,
    envelope: Envelope,
    lease: Lease,
    settlement: Settlement,
}

impl DecidedCall {
    async fn record(self, reply: oneshot::Sender<Result<(), ResolveError>>) {
        let records = &self.engine.records;
        let _drain_guard = records.drain_guard();
        let settle = || self.lease.settle(records, &self.settlement);
        match settle().await {
            Ok(true) => {
                self.conclude().await;
                let _ = reply.send(Ok(()));
            }
            Ok(false) => drop(reply.send(Err(ResolveError::NotUnknown))),
            Err(error) => {
                let _ = reply.send(Err(error.into()));
                // If the first removal landed, the next finds nothing.
                let is_removal = matches!(self.settlement, Settlement::Released);
                if records
                    .persist(settle)
                    .await
                    .is_some_and(|is_ours| is_ours || is_removal)
                {
                    self.conclude().await;
                }
            }
        }
    }

    async fn conclude(&self) {
        let call = &self.call;
        self.engine.report(&Observation {
            occasion: Occasion::Resolved,
            caller: caller(call),
            name: &call.tool,
            tool: self.tool.as_ref(),
            arguments: Some(ObservedArguments::Stored(&call.arguments)),
            envelope: &self.envelope,
            operator: self.operator.as_deref(),
        });
        let change = if self.envelope.is_ok() {
            MarkerChange::Limit
        } else {
            MarkerChange::End
        };
        let canonical_row = call
            .canonical
            .as_ref()
            .and_then(|hashes| hashes.marker_row.as_deref());
        for row in call.marker_row.as_deref().into_iter().chain(canonical_row) {
            let marker = ResendMarker {
                row: row.to_owned(),
                call: self.lease.key.clone(),
            };
            if let Some(write) = self.engine.records.change_marker(marker, change) {
                let _ = write.await;
            }
        }
    }
}

/// The record under the call's canonical key, if that stands for the call's own.
async fn alias_of(
    records: &Records,
    id: &str,
    call: &StoredCall<'_>,
) -> Result<Option<Alias>, StoreError> {
    let Some(canonical) = call
        .canonical
        .as_ref()
        .filter(|canonical| canonical.key != id)
    else {
        return Ok(None);
    };
    let record = records.get(&canonical.key).await?;
    let record = record.filter(|record| StoredResult::alias_target(record).as_deref() == Some(id));
    Ok(record.map(|record| Alias {
        key: record.key,
        owner: record.owner,
    }))
}

fn caller<'a>(call: &'a StoredCall<'_>) -> Caller<'a> {
    Caller {
        session_id: &call.session_id,
        scope: &call.scope,
        actor: call.actor.as_deref(),
        approver: call.approver.as_deref(),
        call_id: call.call_id.as_deref(),
        state: None,
    }
}
