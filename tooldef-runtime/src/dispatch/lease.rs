//! This process's hold on a key: taking it, keeping it, and writing what became of it.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::Job;
use crate::builder::Settings;
use crate::dispatcher::Shared;
use crate::failure::Failure;
use crate::keys::warn;
use crate::store::{Record, Store, StoreError, StoreFuture};

pub(super) struct Lease {
    shared: Arc<Shared>,
    key: String,
    owner: String,
    /// Whether it was taken over from a call whose outcome is unknown.
    pub(super) inherited: bool,
    /// When the store was asked for it: the earliest that it can have begun.
    asked: Instant,
    /// Keeps `Dispatcher::drain` waiting.
    _open: watch::Receiver<()>,
}

/// A lease under which nothing has run. It is given back if it is dropped, whatever went wrong.
pub(super) struct Unused {
    lease: Option<Lease>,
    /// Whether the store said that it is ours. Otherwise it only may be.
    confirmed: bool,
}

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
        asked: Instant::now(),
        _open: job.shared.open_leases.subscribe(),
    };
    let task = async move {
        let shared = lease.shared.clone();
        let settings = &shared.settings;
        let mut unused = Unused {
            lease: Some(lease),
            confirmed: false,
        };
        let patience = settings.store_timeout.saturating_add(settings.lease);
        let lost = timeout(patience, contend(&*settings.store, &record, previous));
        Ok(match lost.await.map_err(|_| settings.store_timed_out())?? {
            None => {
                unused.confirmed = true;
                Acquired::Held(unused)
            }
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
    /// Makes sure that a lease which was slow to arrive is still ours, before a body starts on it.
    pub(super) async fn refresh(&self, job: &Job<'_>) -> Result<(), Failure> {
        let stale = |lease: &&Lease| lease.asked.elapsed() > lease.settings().renewal_period();
        let Some(lease) = self.lease.as_ref().filter(stale) else {
            return Ok(());
        };
        if job.ask_store(|store| lease.renew(store)).await? {
            return Ok(());
        }
        let cause = StoreError::new("the key was taken over before the body could start");
        Err(Failure::store(job.name(), cause).possible_if(true))
    }

    /// From here on the record is not given back by itself.
    pub(super) fn begin(mut self) -> Option<Lease> {
        self.lease.take()
    }
}

impl Drop for Unused {
    fn drop(&mut self) {
        let (Some(lease), Ok(runtime)) = (self.lease.take(), Handle::try_current()) else {
            return;
        };
        let settlement = match lease.inherited {
            true => Settlement::Unknown,
            false => Settlement::Released,
        };
        // In an outage every call has an unconfirmed lease, so those must not pile up.
        let patience = match self.confirmed {
            true => lease.settings().lease_ceiling,
            false => lease.settings().lease,
        };
        runtime.spawn(async move {
            lease
                .settings()
                .persist(patience, || lease.settle(&settlement))
                .await
        });
    }
}

impl Lease {
    fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    fn renew<'a>(&'a self, store: &'a dyn Store) -> StoreFuture<'a, bool> {
        store.renew(&self.key, &self.owner, self.settings().lease)
    }

    /// Renews the lease until its ceiling, or until another owner has the key.
    pub(super) async fn keep(&self) {
        let settings = self.settings();
        let renewals = async {
            let mut due = self.asked + settings.renewal_period();
            loop {
                sleep_until(due).await;
                due = Instant::now() + settings.renewal_period();
                let renewed = settings.ask_store(|store| self.renew(store));
                match timeout_at(due, renewed).await {
                    Ok(Ok(true)) => {}
                    Ok(Ok(false)) => break,
                    Ok(Err(error)) => warn("a lease was not renewed", &error),
                    Err(late) => warn("a lease was not renewed", &StoreError::new(late)),
                }
            }
        };
        let _ = timeout(settings.lease_ceiling, renewals).await;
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
