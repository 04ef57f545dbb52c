//! Hands out turns at the database, and lets updates that come together share one transaction.
//!
//! No task serves the queue. A caller that gets a slot takes the oldest waiting updates along with
//! its own, and answers their callers. An update that finds no other under way waits for no timer.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::yield_now;
use tokio::time::timeout;

use super::Closing;
use crate::store::{Purpose, Rows, StoreError, Update};
use crate::util::lock;

/// PostgreSQL's table of locks has room for this many for each connection, by default.
const MAX_KEYS: usize = 64;

/// Updates of one key, such as a cap's account, can be many more than the keys.
const MAX_UPDATES: usize = 256;

/// How long an update waits for the transaction before it, to gather company. It is short, so that
/// a distant server, or a statement that hangs, delays nobody much.
const MAX_GATHERING: Duration = Duration::from_millis(3);

/// Work for calls that have started goes before work for new ones, however many of those wait.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::store) enum Priority {
    /// Results, renewals and releases.
    High,
    /// Claims, reads and sweeps.
    Low,
}

/// What fails is tried once more.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::store) enum Attempt {
    First,
    Last,
}

pub(in crate::store) trait Transact: Sync {
    /// Locks and reads the batch's keys, applies it, writes its changes and commits.
    fn transact(
        &self,
        attempt: Attempt,
        batch: &Batch<'_>,
        slot: Slot,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;
}

pub(in crate::store) struct Queue {
    slots: Arc<Semaphore>,
    /// Work of low priority needs one of these before it may wait for a slot.
    low_priority: Arc<Semaphore>,
    high: Line,
    low: Line,
}

/// The right to use one connection.
pub(in crate::store) struct Slot {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

/// The waiting updates of one priority.
struct Line {
    /// Held by the caller whose transaction the next ones wait for.
    turn: Semaphore,
    next_ticket: AtomicU64,
    waiting: Mutex<BTreeMap<u64, Waiter>>,
}

struct Waiter {
    update: Update,
    /// It is dropped unanswered if the transaction fails, or if its sender goes away.
    committed: oneshot::Sender<()>,
}

/// A place in a line. Dropping it withdraws the update, unless a batch has taken it.
struct Ticket<'a> {
    line: &'a Line,
    number: u64,
}

/// The updates of one transaction.
pub(in crate::store) struct Batch<'a> {
    pub(in crate::store) keys: Vec<String>,
    own: &'a Update,
    others: Vec<Waiter>,
}

impl Queue {
    /// A fifth of the slots is kept back, so that claims that hang do not hold up a renewal.
    pub(in crate::store) fn new(slots: usize) -> Self {
        Self {
            slots: Arc::new(Semaphore::new(slots)),
            low_priority: Arc::new(Semaphore::new(slots - slots / 5)),
            high: Line::new(),
            low: Line::new(),
        }
    }

    pub(in crate::store) async fn slot(&self, priority: Priority) -> Slot {
        // Neither semaphore is ever closed.
        let share = match priority {
            Priority::High => None,
            Priority::Low => self.low_priority.clone().acquire_owned().await.ok(),
        };
        let slot = self.slots.clone().acquire_owned().await.ok();
        Slot {
            _permits: [slot, share],
        }
    }

    /// The last attempt goes alone, so that a row that the server refuses, or a key that stays
    /// locked, does not fail the others again.
    pub(in crate::store) async fn update(
        &self,
        update: &Update,
        database: &impl Transact,
    ) -> Result<(), StoreError> {
        let priority = match update.purpose() {
            Purpose::Begin => Priority::Low,
            Purpose::Maintain | Purpose::Finish => Priority::High,
        };
        if self.update_together(update, priority, database).await {
            return Ok(());
        }
        let slot = self.slot(priority).await;
        let alone = Batch::new(update);
        database.transact(Attempt::Last, &alone, slot).await
    }

    /// Whether the update was committed.
    async fn update_together(
        &self,
        update: &Update,
        priority: Priority,
        database: &impl Transact,
    ) -> bool {
        let line = match priority {
            Priority::High => &self.high,
            Priority::Low => &self.low,
        };
        let (ticket, mut committed) = line.join(update.clone());
        let lead = async {
            // Callers that were answered together come back together. Without this the first would
            // go alone, and all the others wait for it.
            yield_now().await;
            let turn = timeout(MAX_GATHERING, line.turn.acquire()).await;
            (turn, self.slot(priority).await)
        };
        let (turn, slot) = match select(&mut committed, pin!(lead)).await {
            Either::Left((committed, _)) => return committed.is_ok(),
            Either::Right((lead, _)) => lead,
        };
        if !ticket.withdraw() {
            drop((turn, slot));
            return committed.await.is_ok();
        }
        let batch = line.gather(update);
        let outcome = database.transact(Attempt::First, &batch, slot).await;
        if outcome.is_ok() {
            for waiter in batch.others {
                let _ = waiter.committed.send(());
            }
        }
        outcome.is_ok()
    }
}

impl Line {
    fn new() -> Self {
        Self {
            turn: Semaphore::new(1),
            next_ticket: AtomicU64::new(0),
            waiting: Mutex::default(),
        }
    }

    fn join(&self, update: Update) -> (Ticket<'_>, oneshot::Receiver<()>) {
        let (committed, answer) = oneshot::channel();
        let number = self.next_ticket.fetch_add(1, Ordering::Relaxed);
        lock(&self.waiting).insert(number, Waiter { update, committed });
        (Ticket { line: self, number }, answer)
    }

    /// A batch of `own` and of the oldest waiting updates that fit.
    fn gather<'a>(&self, own: &'a Update) -> Batch<'a> {
        let mut keys: BTreeSet<_> = own.keys().iter().cloned().collect();
        let mut others = Vec::new();
        let mut waiting = lock(&self.waiting);
        while others.len() + 1 < MAX_UPDATES
            && let Some(oldest) = waiting.first_entry()
        {
            let its_keys = oldest.get().update.keys();
            let new_keys = its_keys.iter().filter(|key| !keys.contains(*key)).count();
            if keys.len() + new_keys > MAX_KEYS {
                break;
            }
            keys.extend(its_keys.iter().cloned());
            others.push(oldest.remove());
        }
        let keys = keys.into_iter().collect();
        Batch { keys, own, others }
    }
}

impl Ticket<'_> {
    /// Whether the update was still waiting.
    fn withdraw(&self) -> bool {
        lock(&self.line.waiting).remove(&self.number).is_some()
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl<'a> Batch<'a> {
    fn new(own: &'a Update) -> Self {
        Self {
            keys: own.keys().to_vec(),
            own,
            others: Vec::new(),
        }
    }

    /// Leaves out the updates whose callers have gone. Such a caller may already have sent the
    /// release of a claim, which must not come before the claim.
    pub(in crate::store) fn apply(&self, rows: &mut Rows) {
        self.own.apply(rows);
        for waiter in &self.others {
            if !waiter.committed.is_closed() {
                waiter.update.apply(rows);
            }
        }
    }

    /// What it writes, if it does nothing but close claims.
    pub(in crate::store) fn closings(&self) -> Option<Vec<Closing<'_>>> {
        let others = self.others.iter().map(|waiter| &waiter.update);
        once(self.own).chain(others).map(Closing::new).collect()
    }
}
