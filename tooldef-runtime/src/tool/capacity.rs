//! What all calls of one tool share: its permits and its retry budget.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{Notify, Semaphore};

use super::retry::Budget;
use super::{Execution, Options, RetryPolicy};
use crate::util::lock;

/// A quarter of tokio's default blocking pool, so that one tool whose bodies hang leaves threads
/// for the others. A tool's own `concurrency` takes its place.
const MAX_BLOCKING_CALLS: usize = 128;

/// A write is never dropped, so those that never end would otherwise pile up.
const MAX_OVERDUE_BODIES: usize = 128;

pub(crate) struct Capacity {
    pub(crate) permits: Option<Arc<Semaphore>>,
    pub(crate) budget: Budget,
    /// The writes that are still running after their timeouts.
    overdue: AtomicUsize,
    overdue_ended: Notify,
}

/// Counts one write as overdue for as long as it lives.
pub(crate) struct Overdue<'a>(&'a Capacity);

impl Capacity {
    pub(crate) fn overdue(&self) -> Overdue<'_> {
        self.overdue.fetch_add(1, SeqCst);
        Overdue(self)
    }

    /// Whether new calls must wait for overdue ones. A tool with permits is bounded by those.
    #[inline]
    pub(crate) fn is_clogged(&self) -> bool {
        self.permits.is_none() && self.overdue.load(SeqCst) >= MAX_OVERDUE_BODIES
    }

    pub(crate) async fn unclogged(&self) {
        loop {
            let ended = self.overdue_ended.notified();
            if !self.is_clogged() {
                return;
            }
            ended.await;
        }
    }
}

impl Drop for Overdue<'_> {
    fn drop(&mut self) {
        self.0.overdue.fetch_sub(1, SeqCst);
        self.0.overdue_ended.notify_waiters();
    }
}

/// A tool's name and its limit on concurrent calls.
type CapacityKey = (String, Option<usize>);

/// Hands the same capacity to a tool in every variant of a dispatcher. Otherwise a variant for each
/// tenant would multiply the tool's `concurrency` by the number of tenants.
#[derive(Default)]
pub(crate) struct Capacities(Mutex<HashMap<CapacityKey, Weak<Capacity>>>);

impl Capacities {
    pub(super) fn of(&self, name: &str, options: &Options, retry: &RetryPolicy) -> Arc<Capacity> {
        let is_blocking = options.execution == Execution::Blocking;
        let limit = options
            .concurrency
            .or(is_blocking.then_some(MAX_BLOCKING_CALLS));
        let mut capacities = lock(&self.0);
        // Forgetting dropped tools only when the map would grow keeps the cost constant on average.
        if capacities.len() == capacities.capacity() {
            capacities.retain(|_, capacity| capacity.strong_count() > 0);
        }
        let shared = capacities.entry((name.to_owned(), limit)).or_default();
        shared.upgrade().unwrap_or_else(|| {
            let permits = limit.map(|calls| Semaphore::new(calls.min(Semaphore::MAX_PERMITS)));
            let capacity = Arc::new(Capacity {
                permits: permits.map(Arc::new),
                budget: Budget::new(retry),
                overdue: AtomicUsize::new(0),
                overdue_ended: Notify::new(),
            });
            *shared = Arc::downgrade(&capacity);
            capacity
        })
    }
}
