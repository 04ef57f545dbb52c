//! Repeats the writes that must land: outcomes, releases and the acts of operators.
//!
//! Say that a claim lands, its answer is lost, and the store then stays away for longer than the
//! lease. The caller was told "not run, try later", but the record now reads as an unknown outcome.
//! Only this process knows better, so it keeps trying for as long as it lives.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::Ledger;
use crate::ledger::{FIRST_RETRY, warn};
use crate::store::{Purpose, StoreError, Update};
use crate::util::lock;

/// If hundreds of writes queued in the store, each would reach the front just as its time ran out.
const MAX_AT_ONCE: usize = 32;

pub(crate) struct Rewrites {
    turns: Semaphore,
    /// By the row in which a repeat of the call would look.
    unwritten: Mutex<HashMap<String, Arc<Update>>>,
}

impl Default for Rewrites {
    fn default() -> Self {
        Self {
            turns: Semaphore::new(MAX_AT_ONCE),
            unwritten: Mutex::default(),
        }
    }
}

impl Rewrites {
    fn forget(&self, row: &str, update: &Arc<Update>) {
        let mut unwritten = lock(&self.unwritten);
        if unwritten
            .get(row)
            .is_some_and(|owed| Arc::ptr_eq(owed, update))
        {
            unwritten.remove(row);
        }
    }
}

impl Ledger {
    /// Applies `update` in a task of its own until it lands, and then calls `landed`.
    pub(crate) fn write_later(
        self: &Arc<Self>,
        runtime: &Handle,
        row: String,
        update: Update,
        landed: impl FnOnce() + Send + 'static,
    ) {
        let update = Arc::new(update);
        lock(&self.rewrites.unwritten).insert(row.clone(), Arc::clone(&update));
        let give_up = Instant::now() + self.timing.lease_ceiling;
        // Past the ceiling it keeps neither the ledger alive nor a shutdown waiting.
        let mut urgency = Some((Arc::clone(self), self.drain_guard()));
        let ledger = Arc::downgrade(self);
        runtime.spawn(async move {
            let mut pause = FIRST_RETRY;
            while let Some(ledger) = ledger.upgrade() {
                let turn = ledger.rewrites.turns.acquire().await;
                let written = ledger.write_unwritten(&row, &update).await;
                drop(turn);
                let Err(error) = written else {
                    return landed();
                };
                if give_up <= Instant::now() && urgency.take().is_some() {
                    warn("a record was not written", &error);
                    // A result is too large to keep for good, and without it the call is only unknown.
                    if update.purpose() == Purpose::Finish {
                        return ledger.rewrites.forget(&row, &update);
                    }
                }
                let next = ledger.timing.next_retry(pause);
                drop(ledger);
                sleep(pause.min(next)).await;
                pause = next;
            }
        });
    }

    /// Writes what this process still owes to `row`, before a call reads it.
    pub(crate) async fn catch_up(&self, row: &str) -> Result<(), StoreError> {
        let owed = lock(&self.rewrites.unwritten).get(row).cloned();
        match owed {
            Some(update) => self.write_unwritten(row, &update).await,
            None => Ok(()),
        }
    }

    async fn write_unwritten(&self, row: &str, update: &Arc<Update>) -> Result<(), StoreError> {
        self.ask(|store| store.update(Update::clone(update)))
            .await?;
        self.rewrites.forget(row, update);
        Ok(())
    }
}
