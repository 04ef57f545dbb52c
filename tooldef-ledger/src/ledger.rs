//! A client over a [`Store`], which may fail, hang or panic like any of the application's code.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use crate::admission::{Admission, Limiter};
use crate::renewal::Renewals;
use crate::rewrite::Rewrites;
use crate::store::{Purpose, Rows, Store, StoreError, StoreFuture, Update};
use crate::util::{catch_async, error_chain, lock};

pub(crate) const FIRST_RETRY: Duration = Duration::from_millis(50);
const MAX_RETRY: Duration = Duration::from_secs(5);
const HOUR: Duration = Duration::from_secs(60 * 60);

/// The settings of `DispatcherBuilder` that have these names.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the builder explains each")]
pub struct Timing {
    pub store_timeout: Duration,
    pub lease: Duration,
    pub lease_ceiling: Duration,
    pub retention: Duration,
    pub approval_lifetime: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            store_timeout: Duration::from_secs(10),
            lease: Duration::from_secs(30),
            lease_ceiling: HOUR,
            retention: 24 * HOUR,
            approval_lifetime: 24 * HOUR,
        }
    }
}

impl Timing {
    /// Why keys would not be safe with these settings, if they would not.
    pub fn fault(&self) -> Option<&'static str> {
        (self.approval_lifetime > self.retention).then_some(
            "`approval_lifetime` is longer than `retention`, so a call could be approved after its key \
             was forgotten, and run twice",
        )
    }

    /// The time between a lease's renewals, so that one may be lost.
    pub(crate) fn renewal_period(&self) -> Duration {
        (self.lease / 3).max(Duration::from_millis(1))
    }

    /// The pause that follows `pause`, while the store is away.
    pub(crate) fn next_retry(&self, pause: Duration) -> Duration {
        let longest = self.renewal_period().min(self.store_timeout / 4);
        (pause * 2)
            .min(longest)
            .clamp(Duration::from_millis(1), MAX_RETRY)
    }
}

/// One process's use of a store.
pub struct Ledger {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) timing: Timing,
    pub(crate) limiter: Arc<Limiter>,
    pub(crate) renewals: Renewals,
    pub(crate) rewrites: Rewrites,
    unfinished: watch::Sender<()>,
}

/// Keeps [`Ledger::drain`] waiting for as long as it lives.
pub type DrainGuard = watch::Receiver<()>;

impl Ledger {
    /// A ledger whose callers wait for no longer than `deadline`.
    pub fn new(store: Arc<dyn Store>, timing: Timing, deadline: Option<Duration>) -> Arc<Self> {
        Arc::new(Self {
            store,
            timing,
            limiter: Limiter::new(timing.store_timeout, deadline),
            renewals: Renewals::default(),
            rewrites: Rewrites::default(),
            unfinished: watch::Sender::new(()),
        })
    }

    /// Its settings.
    pub fn timing(&self) -> &Timing {
        &self.timing
    }

    /// Its store.
    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    /// Refuses a new call that would only wait in vain for the store.
    ///
    /// # Errors
    ///
    /// The store is overloaded.
    pub fn check_backlog(&self) -> Result<(), StoreError> {
        self.limiter.check_backlog()
    }

    /// Marks work that must end before the process does.
    pub fn drain_guard(&self) -> DrainGuard {
        self.unfinished.subscribe()
    }

    /// Waits until no [`DrainGuard`] is left.
    pub async fn drain(&self) {
        self.unfinished.closed().await;
    }

    pub(crate) async fn read(&self, keys: &[String]) -> Result<Rows, StoreError> {
        self.ask(|store| store.read(keys)).await
    }

    /// Lets `decide` change the rows under `keys`, and returns what it made of them.
    ///
    /// Once this future has ended or been dropped, `decide` is not called again. So a claim that was
    /// given up cannot land after the release that was meant to undo it.
    pub(crate) async fn update<T: Send + 'static>(
        &self,
        purpose: Purpose,
        keys: Vec<String>,
        decide: impl Fn(&mut Rows) -> T + Send + Sync + 'static,
    ) -> Result<T, StoreError> {
        self.update_with(None, purpose, keys, decide).await
    }

    /// The same for new work, which has an `admission`.
    pub(crate) async fn update_with<T: Send + 'static>(
        &self,
        admission: Option<Admission>,
        purpose: Purpose,
        keys: Vec<String>,
        decide: impl Fn(&mut Rows) -> T + Send + Sync + 'static,
    ) -> Result<T, StoreError> {
        let awaited = Awaited(Arc::new(Mutex::new(Some(None))));
        let slot = Arc::clone(&awaited.0);
        let update = Update::new(purpose, keys, move |rows| {
            if let Some(output) = &mut *lock(&slot) {
                *output = Some(decide(rows));
            }
        });
        if let Some(admission) = admission {
            let store = Arc::clone(&self.store);
            let limit = self.timing.store_timeout;
            let request = within(limit.saturating_mul(2), async move {
                store.update(update).await
            });
            within(limit, admission.cover(Box::pin(request))).await?;
        } else {
            self.ask(|store| store.update(update)).await?;
        }
        let output = lock(&awaited.0).take().flatten();
        output.ok_or_else(|| StoreError::new("the store did not apply an update"))
    }

    pub(crate) async fn ask<'a, T>(
        &'a self,
        operation: impl FnOnce(&'a dyn Store) -> StoreFuture<'a, T>,
    ) -> Result<T, StoreError> {
        // Called inside the future, so that a panic before the first poll is caught too.
        within(self.timing.store_timeout, async {
            operation(&*self.store).await
        })
        .await
    }
}

/// Waits for an operation of the store, for up to `limit`.
pub(crate) async fn within<T>(
    limit: Duration,
    operation: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    match timeout(limit, catch_async(pin!(operation))).await {
        Ok(answer) => answer.map_err(StoreError::new)?,
        Err(_) => Err(StoreError::new(format!(
            "the store did not answer within {limit:?}"
        ))),
    }
}

/// The place for an update's output, which is `None` once nobody waits for it.
struct Awaited<T>(Arc<Mutex<Option<Option<T>>>>);

impl<T> Drop for Awaited<T> {
    fn drop(&mut self) {
        *lock(&self.0) = None;
    }
}

pub(crate) fn warn(what: &str, error: &StoreError) {
    tracing::warn!(target: "tooldef", cause = error_chain(error), "{what}");
}
