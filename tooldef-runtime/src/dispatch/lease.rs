//! This process's hold on a key: taking it, keeping it, and writing what became of it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Job;
use crate::builder::Settings;
use crate::dispatcher::Shared;
use crate::failure::Failure;
use crate::store::{Record, Store, StoreError, StoreFuture};

#[derive(Clone)]
pub(super) struct Lease {
    shared: Arc<Shared>,
    key: String,
    owner: String,
    /// Whether it was taken over from a call whose outcome is unknown.
    pub(super) inherited: bool,
}

/// A lease under which nothing has run. It is given back if it is dropped, whatever went wrong.
pub(super) struct Unused(Option<Lease>);

pub(super) enum Acquired {
    Held(Unused),
    /// The key's record, as another call has it.
    Taken(Record),
    /// The record changed before it could be taken over.
    Changed,
}

/// What a key's record becomes when its body has ended.
pub(super) enum Settlement {
    Finished(String),
    Released,
    Unknown,
}

/// Claims `record.key`, or takes it over from `previous`.
///
/// The store is asked in a task of its own, so that a claim that lands after the caller has gone
/// is given back, and is not left to look like a call that died.
pub(super) async fn acquire(
    job: &Job<'_>,
    record: Record,
    previous: Option<String>,
) -> Result<Acquired, Failure> {
    let lease = Lease {
        shared: Arc::clone(&job.shared),
        key: record.key.clone(),
        owner: record.owner.clone(),
        inherited: previous.is_some(),
    };
    let task = async move {
        let shared = lease.shared.clone();
        let (unused, settings) = (Unused(Some(lease)), &shared.settings);
        let patience = settings.store_timeout.saturating_add(settings.lease);
        let lost = tokio::time::timeout(patience, contend(&*settings.store, &record, previous));
        Ok(match lost.await.map_err(|_| settings.store_timed_out())?? {
            None => Acquired::Held(unused),
            Some(lost) => {
                unused.begin();
                lost
            }
        })
    };
    let task = tokio::spawn(task);
    let joined =
        |_| -> StoreFuture<'_, _> { Box::pin(async { task.await.map_err(StoreError::new)? }) };
    job.ask_store(joined).await
}

/// `None` if the key is now ours.
async fn contend(
    store: &dyn Store,
    record: &Record,
    previous: Option<String>,
) -> Result<Option<Acquired>, StoreError> {
    let Some(previous) = previous else {
        // A store that tried its statement twice can find our own claim in its way.
        let other = store.insert(record).await?;
        return Ok((other.filter(|other| other.owner != record.owner)).map(Acquired::Taken));
    };
    let taken = store.take_over(&record.key, &previous, &record.owner, record.time_left);
    Ok((!taken.await?).then_some(Acquired::Changed))
}

impl Unused {
    /// From here on the record is not given back by itself.
    pub(super) fn begin(mut self) -> Option<Lease> {
        self.0.take()
    }
}

impl Drop for Unused {
    fn drop(&mut self) {
        if let (Some(lease), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            let settlement = match lease.inherited {
                true => Settlement::Unknown,
                false => Settlement::Released,
            };
            runtime.spawn(async move {
                persist(lease.settings().lease, || lease.settle(&settlement)).await;
            });
        }
    }
}

impl Lease {
    fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// Renews the lease until its ceiling, or until another owner has the key.
    pub(super) async fn keep(&self) {
        let settings = self.settings();
        let renewals = async {
            loop {
                sleep(settings.lease / 3).await;
                let renew = |store| Store::renew(store, &self.key, &self.owner, settings.lease);
                match settings.ask_store(renew).await {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => warn("a lease was not renewed", &error),
                }
            }
        };
        let _ = tokio::time::timeout(settings.lease_ceiling, renewals).await;
    }

    /// Whether the record was still ours.
    pub(super) async fn settle(&self, settlement: &Settlement) -> Result<bool, StoreError> {
        let (key, owner, settings) = (&self.key, &self.owner, self.settings());
        let settle = settings.ask_store(|store| match settlement {
            Settlement::Finished(result) => store.finish(key, owner, result, settings.retention),
            Settlement::Released => store.remove(key, owner),
            Settlement::Unknown => store.renew(key, owner, Duration::ZERO),
        });
        settle.await
    }
}

/// Repeats a write while the store is away, for about as long as `patience`.
pub(super) async fn persist<T, F>(patience: Duration, write: impl Fn() -> F) -> Option<T>
where
    F: Future<Output = Result<T, StoreError>>,
{
    let (end, mut pause) = (Instant::now() + patience, Duration::from_millis(50));
    loop {
        match write().await {
            Ok(output) => return Some(output),
            Err(error) if end <= Instant::now() => {
                warn("a record was not written", &error);
                return None;
            }
            Err(_) => sleep(pause).await,
        }
        pause = (pause * 2).min(Duration::from_secs(5));
    }
}

pub(super) fn warn(what: &str, error: &StoreError) {
    tracing::warn!(target: "tooldef", cause = crate::error::chain(error), "{what}");
}
