use std::error::Error;
use std::fmt;
use std::time::SystemTime;

use serde_json::Value;

use super::{Doubt, IdempotencyKey, Key, StoredCall, StoredResult};
use crate::Envelope;
use crate::builder::Settings;
use crate::envelope::{Encoded, Success};
use crate::store::{Record, StoreError};
use crate::support::{from_unix_millis, random_token};

/// A keyed call that started and never reported. Its repeats do not run until it is
/// [resolved](crate::Dispatcher::resolve), unless the tool forwards its key.
#[derive(Clone, Debug)]
pub struct UnknownCall {
    id: String,
    call: StoredCall<'static>,
    forwarded_key: IdempotencyKey,
}

impl UnknownCall {
    fn read(record: Record) -> Result<Self, StoreError> {
        let key = Key {
            record: record.key,
            fingerprint: record.fingerprint,
            doubts: None,
        };
        Ok(Self {
            call: StoredCall::read(&record.call)?,
            forwarded_key: key.forwarded(),
            id: key.record,
        })
    }

    /// What to pass to [`resolve`](crate::Dispatcher::resolve).
    pub fn id(&self) -> &str {
        &self.id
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
        &self.forwarded_key
    }

    /// The arguments, with their defaults.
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
    settings: &Settings,
    after: Option<&str>,
    limit: usize,
) -> Result<Vec<UnknownCall>, StoreError> {
    let records = settings.ask_store(|store| store.unknown(after.unwrap_or(""), limit));
    records.await?.into_iter().map(UnknownCall::read).collect()
}

pub(crate) async fn resolve(
    settings: &Settings,
    id: &str,
    resolution: Resolution,
) -> Result<(), ResolveError> {
    if !id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(ResolveError::NotUnknown);
    }
    let record = settings.ask_store(|store| store.get(id)).await?;
    let record = record.filter(Record::is_unknown);
    let record = record.ok_or(ResolveError::NotUnknown)?;
    let doubt = StoredCall::read(&record.call)?.doubt;
    let result = match resolution {
        Resolution::Done(value) => Some(success(&value, settings)?),
        Resolution::NotDone => None,
    };

    // A new owner, so that the first one cannot record over the operator's word.
    let owner = random_token();
    let taken =
        settings.ask_store(|store| store.take_over(id, &record.owner, &owner, settings.lease));
    let settle = settings.ask_store(|store| match &result {
        Some(result) => store.finish(id, &owner, result, settings.retention),
        None => store.remove(id, &owner),
    });
    if !(taken.await? && settle.await?) {
        return Err(ResolveError::NotUnknown);
    }
    if let Some(row) = doubt {
        let (row, call) = (row.into_owned(), id.to_owned());
        // A doubt that stays is harmless: it leads the next call to this record, or to none.
        let _ = Doubt { row, call }.settle(settings, result.is_some()).await;
    }
    Ok(())
}

fn success(value: &Value, settings: &Settings) -> Result<String, StoreError> {
    let success = Success {
        value: Encoded::new(value).map_err(StoreError::new)?,
        media: Vec::new(),
    };
    let envelope = Envelope::new(Ok(success), &settings.limits);
    Ok(StoredResult::write_envelope(&envelope))
}
