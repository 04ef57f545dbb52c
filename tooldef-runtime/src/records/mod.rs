//! A typed client over a [`Store`], which may fail, hang or panic like any of the application's
//! code. `ARCHITECTURE.md` has the kinds of record and their states.

mod admission;
mod backlog;
mod format;
mod lease;
mod markers;
mod unreleased;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};

pub(crate) use admission::Admission;
pub(crate) use format::{Hashes, ResultContext, StoredCall, StoredResult};
pub(crate) use lease::{Acquired, Alias, ClaimRequest, Lease, Settlement};
pub(crate) use markers::{FirstWrite, MarkerChange, ResendMarker};

use crate::store::{Record, Store, StoreError, StoreFuture};
use crate::util::{catch_async, error_chain};
use admission::Limiter;
use markers::PendingMarkers;
use unreleased::Unreleased;

const MAX_WRITES_RETRIED: usize = 32;

const FIRST_RETRY: Duration = Duration::from_millis(50);
const MAX_RETRY: Duration = Duration::from_secs(5);

/// The settings of `DispatcherBuilder` that have these names.
#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) store_timeout: Duration,
    pub(crate) lease: Duration,
    pub(crate) lease_ceiling: Duration,
    pub(crate) retention: Duration,
}

impl Timing {
    /// The time between a lease's renewals, so that one may be lost.
    pub(crate) fn renewal_period(&self) -> Duration {
        (self.lease / 3).max(Duration::from_millis(1))
    }

    /// The pause that follows `pause`, while the store is away.
    fn next_retry(&self, pause: Duration) -> Duration {
        let longest = self.renewal_period().min(self.store_timeout / 4);
        (pause * 2)
            .min(longest)
            .clamp(Duration::from_millis(1), MAX_RETRY)
    }
}

pub(crate) struct Records {
    store: Arc<dyn Store>,
    pub(crate) timing: Timing,
    limiter: Arc<Limiter>,
    /// Bounds the writes that are being repeated.
    retries: Semaphore,
    pending_markers: PendingMarkers,
    unreleased: Unreleased,
    unrecorded: watch::Sender<()>,
}

/// Keeps `Dispatcher::drain` waiting for as long as it lives.
pub(crate) type DrainGuard = watch::Receiver<()>;

impl Records {
    pub(crate) fn new(store: Arc<dyn Store>, timing: Timing, deadline: Option<Duration>) -> Self {
        Self {
            store,
            timing,
            limiter: Limiter::new(timing.store_timeout, deadline),
            retries: Semaphore::new(MAX_WRITES_RETRIED),
            pending_markers: PendingMarkers::default(),
            unreleased: Unreleased::default(),
            unrecorded: watch::Sender::new(()),
        }
    }

    pub(crate) fn check_backlog(&self) -> Result<(), StoreError> {
        self.limiter.check_backlog()
    }

    pub(crate) async fn admit(&self) -> Result<Admission, StoreError> {
        self.limiter.admit().await
    }

    pub(crate) fn drain_guard(&self) -> DrainGuard {
        self.unrecorded.subscribe()
    }

    pub(crate) async fn drain(&self) {
        self.unrecorded.closed().await;
    }

    pub(crate) async fn get(&self, key: &str) -> Result<Option<Record>, StoreError> {
        self.ask(|store| store.get(key)).await
    }

    pub(crate) async fn unknown(
        &self,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Record>, StoreError> {
        self.ask(|store| store.unknown(after, limit)).await
    }

    /// Makes `key` stand for `target`. If `key` is taken, returns what is there.
    pub(crate) async fn insert_alias(
        &self,
        alias: &Alias,
        fingerprint: &str,
        target: &str,
        keep: Duration,
    ) -> Result<Option<Record>, StoreError> {
        let mut record = Record::new(&alias.key, &alias.owner);
        fingerprint.clone_into(&mut record.fingerprint);
        record.result = Some(StoredResult::write_alias(target));
        record.time_left = keep;
        self.ask(|store| store.insert(&record)).await
    }

    /// Sets how long an alias of `target` lasts, and returns whether it was still there.
    pub(crate) async fn keep_alias(
        &self,
        alias: &Alias,
        target: &str,
        keep: Duration,
    ) -> Result<bool, StoreError> {
        let result = StoredResult::write_alias(target);
        self.ask(|store| store.finish(&alias.key, &alias.owner, &result, keep))
            .await
    }

    /// Returns the approval's record, whose owner is its token. If one is open already, it is that.
    pub(crate) async fn open_approval(
        &self,
        binding: &str,
        token: &str,
        scope: &str,
        lifetime: Duration,
    ) -> Result<Record, StoreError> {
        let mut record = Record::new(binding, token);
        record.result = Some(StoredResult::PRESENT.to_owned());
        record.time_left = lifetime;
        record.share.scope = Some(scope.into());
        let open = self.ask(|store| store.insert(&record)).await?;
        Ok(open.unwrap_or(record))
    }

    /// Returns whether the approval was open. Among all processes, only one is told that it was.
    pub(crate) async fn close_approval(
        &self,
        binding: &str,
        token: &str,
    ) -> Result<bool, StoreError> {
        self.ask(|store| store.remove(binding, token)).await
    }

    /// Repeats a write while the store is away, up to the lease's ceiling.
    ///
    /// Writes take turns. If hundreds queued in the store, each would reach the front just as its
    /// time ran out, and none would ever land.
    pub(crate) async fn persist<T, F>(&self, write: impl Fn() -> F) -> Option<T>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let end = Instant::now() + self.timing.lease_ceiling;
        let mut pause = FIRST_RETRY;
        loop {
            let turn = self.retries.acquire().await;
            let outcome = write().await;
            drop(turn);
            match outcome {
                Ok(written) => return Some(written),
                Err(error) if end <= Instant::now() => {
                    warn("a record was not written", &error);
                    return None;
                }
                Err(_) => sleep(pause).await,
            }
            pause = self.timing.next_retry(pause);
        }
    }

    pub(crate) fn timed_out(&self) -> StoreError {
        let limit = self.timing.store_timeout;
        StoreError::new(format!("the store did not answer within {limit:?}"))
    }

    async fn ask<'a, T>(
        &'a self,
        operation: impl FnOnce(&'a dyn Store) -> StoreFuture<'a, T>,
    ) -> Result<T, StoreError> {
        self.ask_within(self.timing.store_timeout, operation).await
    }

    async fn ask_within<'a, T>(
        &'a self,
        limit: Duration,
        operation: impl FnOnce(&'a dyn Store) -> StoreFuture<'a, T>,
    ) -> Result<T, StoreError> {
        // Called inside the future, so that a panic before the first poll is caught too.
        let operation = pin!(async { operation(&*self.store).await });
        match timeout(limit, catch_async(operation)).await {
            Ok(answer) => answer.map_err(StoreError::new)?,
            Err(_) => Err(self.timed_out()),
        }
    }
}

pub(crate) fn warn(what: &str, error: &StoreError) {
    tracing::warn!(target: "tooldef", cause = error_chain(error), "{what}");
}
