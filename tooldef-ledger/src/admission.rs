//! Bounds the new work that a store is given: claims and approvals.
//!
//! Results, renewals and releases need no admission. So a burst of new calls waits here, where a
//! call can leave at no cost, and not in the store, where it would hold up the results of those
//! that ran.
//!
//! No fixed limit suits every store. One that serves 200 operations a second would answer 256
//! claims only after their callers had gone, and spend all its time giving them back. So the limit
//! grows while answers are quick, and shrinks while they are slow.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use crate::backlog::Backlog;
use crate::store::{StoreError, StoreFuture};

/// The least limit is one place for this much of `store_timeout`, which any usable store can serve.
/// A lower one would starve a busy process, whose answers are slow whatever the store does.
const TIME_PER_PLACE: Duration = Duration::from_millis(20);

/// Enough to fill a database's batches on every connection of a pool.
const MAX_LIMIT: usize = 1024;

pub(crate) struct Limiter {
    places: Semaphore,
    backlog: Backlog,
    limit: AtomicUsize,
    min_limit: usize,
    store_timeout: Duration,
    /// An answer that takes longer than this is slow.
    target_latency: Duration,
}

/// One call's place at the store.
pub(crate) struct Admission {
    limiter: Arc<Limiter>,
    since: Instant,
}

impl Limiter {
    pub(crate) fn new(store_timeout: Duration, deadline: Option<Duration>) -> Arc<Self> {
        let deadline = deadline.unwrap_or(Duration::MAX);
        // Half of a call's deadline is kept for what follows its wait. Otherwise, under overload,
        // every call would be admitted just too late to run.
        let patience = store_timeout.min(deadline / 2);
        let min_limit = (store_timeout.div_duration_f64(TIME_PER_PLACE) as usize).clamp(32, 256);
        Arc::new(Self {
            places: Semaphore::new(min_limit),
            backlog: Backlog::new(patience),
            limit: AtomicUsize::new(min_limit),
            min_limit,
            store_timeout,
            target_latency: store_timeout.min(deadline) / 4,
        })
    }

    /// Refuses a new call that would only wait in vain.
    pub(crate) fn check_backlog(&self) -> Result<(), StoreError> {
        if self.backlog.is_full() {
            return Err(too_many_waiting());
        }
        Ok(())
    }

    /// Waits for up to `store_timeout`. What follows has a timeout of its own: if it had only the
    /// rest of this one, a long queue would cut off every claim just after it was sent.
    pub(crate) async fn admit(self: &Arc<Self>) -> Result<Admission, StoreError> {
        // A place that comes free goes to those who wait, so this jumps no queue.
        let place = match self.places.try_acquire() {
            Ok(place) => place,
            Err(_) => Box::pin(self.queue()).await?,
        };
        place.forget();
        Ok(Admission {
            limiter: Arc::clone(self),
            since: Instant::now(),
        })
    }

    async fn queue(&self) -> Result<SemaphorePermit<'_>, StoreError> {
        let wait = self.store_timeout;
        let waiter = self.backlog.join();
        let Ok(Ok(place)) = timeout(wait, self.places.acquire()).await else {
            return Err(StoreError::new(format!(
                "the store is overloaded: the call's turn did not come within {wait:?}"
            )));
        };
        if !waiter.take_turn() {
            return Err(too_many_waiting());
        }
        Ok(place)
    }

    /// Moves the limit by `step` and returns `true`, unless that would pass one of its bounds.
    fn adjust(&self, step: isize) -> bool {
        let bounds = self.min_limit..=MAX_LIMIT;
        let moved = self.limit.fetch_update(Relaxed, Relaxed, |limit| {
            let limit = limit.saturating_add_signed(step);
            bounds.contains(&limit).then_some(limit)
        });
        moved.is_ok()
    }
}

fn too_many_waiting() -> StoreError {
    StoreError::new("the store is overloaded: more calls are waiting than it can serve in time")
}

impl Admission {
    /// Waits for `request`. If the caller leaves first, the request keeps its place for a while,
    /// since it still burdens the store. Otherwise calls that are admitted just before their
    /// deadline would each pass the place on at once, and none would ever be served.
    pub(crate) async fn cover(self, request: StoreFuture<'static, ()>) -> Result<(), StoreError> {
        let mut unanswered = Unanswered(None, Handle::current());
        let (_, request) = unanswered.0.insert((self, request));
        let answer = request.await;
        unanswered.0 = None;
        answer
    }
}

struct Unanswered(Option<(Admission, StoreFuture<'static, ()>)>, Handle);

impl Drop for Unanswered {
    fn drop(&mut self) {
        let Some((admission, mut request)) = self.0.take() else {
            return;
        };
        self.1.spawn(async move {
            // Not for long, or requests that hang would shut out every later call.
            let answer = timeout(admission.limiter.target_latency, &mut request).await;
            drop(admission);
            if answer.is_err() {
                let _ = request.await;
            }
        });
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        let limiter = &self.limiter;
        let is_slow = self.since.elapsed() >= limiter.target_latency;
        let is_full = limiter.places.available_permits() == 0;
        if is_slow && limiter.adjust(-1) {
            return;
        }
        let has_grown = !is_slow && is_full && limiter.adjust(1);
        limiter.places.add_permits(1 + usize::from(has_grown));
    }
}
