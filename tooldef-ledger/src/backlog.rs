//! Counts the calls that wait for admission, and measures how fast their queue moves.
//!
//! A call that waits in vain has its key hashed, and holds its memory until it
//! gives up. Under lasting overload most calls would be of that kind, and they would take the
//! processor from those that can be served.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::util::lock;

/// This many may always wait, so that a store which has only paused finds its callers still there.
const ALWAYS_WAITING: usize = 1024;

/// Bounds the memory of a flood in the time before its first call has waited in vain.
const MAX_WAITING: usize = 100_000;

pub(crate) struct Backlog {
    /// The longest wait that is still worth it under overload.
    patience: Duration,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: usize,
    admitted: u64,
    /// The time between two admissions, or zero while the queue is short.
    pace: Duration,
    /// Whether a call has waited in vain since the queue was last empty. Until then the pace
    /// refuses nobody: admissions come in waves, and a burst that looks too slow may be served whole.
    is_overloaded: bool,
}

/// One call in the queue.
pub(crate) struct Waiter<'a> {
    backlog: &'a Backlog,
    since: Instant,
    admitted_before: u64,
    is_admitted: bool,
}

impl Backlog {
    pub(crate) fn new(patience: Duration) -> Self {
        let queue = Mutex::default();
        Self { patience, queue }
    }

    /// Whether a call that joined now would wait in vain.
    pub(crate) fn is_full(&self) -> bool {
        let queue = lock(&self.queue);
        let ahead = u32::try_from(queue.waiting).unwrap_or(u32::MAX);
        let expected_wait = queue.pace.saturating_mul(ahead);
        // The pace wavers, so a queue that is kept at its very limit loses many calls at its front.
        let is_too_slow = queue.is_overloaded && expected_wait >= self.patience / 2;
        queue.waiting >= MAX_WAITING || (queue.waiting >= ALWAYS_WAITING && is_too_slow)
    }

    pub(crate) fn join(&self) -> Waiter<'_> {
        let mut queue = lock(&self.queue);
        queue.waiting += 1;
        Waiter {
            backlog: self,
            since: Instant::now(),
            admitted_before: queue.admitted,
            is_admitted: false,
        }
    }
}

impl Waiter<'_> {
    /// The call's turn has come. Returns `false` if it should leave it to a later call.
    pub(crate) fn take_turn(mut self) -> bool {
        let is_overloaded = lock(&self.backlog.queue).is_overloaded;
        self.is_admitted = !is_overloaded || self.since.elapsed() < self.backlog.patience;
        self.is_admitted
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let waited = self.since.elapsed();
        let patience = self.backlog.patience;
        let mut queue = lock(&self.backlog.queue);
        queue.waiting -= 1;
        if queue.waiting == 0 {
            *queue = Queue::default();
            return;
        }
        queue.admitted += u64::from(self.is_admitted);
        queue.is_overloaded |= !self.is_admitted && waited >= patience;
        // A shorter wait may fall between two waves, and make the store look slower than it is.
        if waited >= patience / 4 {
            let served = u32::try_from(queue.admitted - self.admitted_before).unwrap_or(u32::MAX);
            queue.pace = waited / served.max(1);
        }
    }
}
