//! Lets writes of one kind that wait for a connection share one statement and one flush.
//!
//! No task serves the queue. A caller that gets a connection takes the oldest waiting rows along
//! with its own, and answers their callers. While the pool has room, every batch is of one row.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::future::{Either, select};
use tokio::sync::oneshot;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::fault::Fault;
use super::pool::{Attempt, Parameters, Pool, Priority, Slot};
use crate::store::Record;
use crate::store::table::to_micros;

const MAX_ROWS: usize = 64;

/// Keeps a batch well within the time that one statement gets.
const MAX_BYTES: usize = 256 * 1024;

/// The callers of one statement, which takes rows as arrays and returns the keys that it wrote.
pub(super) struct Batcher {
    sql: &'static str,
    priority: Priority,
    next_ticket: AtomicU64,
    waiting: Mutex<BTreeMap<u64, Waiter>>,
}

struct Waiter {
    row: Record,
    reply: oneshot::Sender<Result<bool, Fault>>,
}

/// A place in the queue. Dropping it withdraws the row, unless the row has been sent.
struct Ticket<'a> {
    batcher: &'a Batcher,
    number: u64,
}

impl Ticket<'_> {
    fn withdraw(&self) -> Option<Waiter> {
        self.batcher.waiting().remove(&self.number)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl Batcher {
    pub(super) fn new(sql: &'static str, priority: Priority) -> Self {
        Self {
            sql,
            priority,
            next_ticket: AtomicU64::new(0),
            waiting: Mutex::default(),
        }
    }

    /// Whether the row was written. The last attempt goes alone, so that a row that the server
    /// refuses, or has locked, does not fail the others again.
    pub(super) async fn write(
        &self,
        pool: &Pool,
        attempt: Attempt,
        row: &Record,
    ) -> Result<bool, Fault> {
        let (reply, mut answer) = oneshot::channel();
        let row = row.clone();
        let waiter = Waiter { row, reply };
        if attempt == Attempt::Last {
            self.lead(pool.slot(self.priority).await?, attempt, waiter)
                .await?;
        } else {
            let ticket = self.enqueue(waiter);
            let slot = match select(&mut answer, pin!(pool.slot(self.priority))).await {
                Either::Left((answer, _)) => return answer.unwrap_or_else(|_| Err(abandoned())),
                Either::Right((slot, _)) => slot?,
            };
            if let Some(waiter) = ticket.withdraw() {
                self.lead(slot, attempt, waiter).await?;
            }
        }
        answer.await.unwrap_or_else(|_| Err(abandoned()))
    }

    fn waiting(&self) -> MutexGuard<'_, BTreeMap<u64, Waiter>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enqueue(&self, waiter: Waiter) -> Ticket<'_> {
        let number = self.next_ticket.fetch_add(1, Ordering::Relaxed);
        self.waiting().insert(number, waiter);
        Ticket {
            batcher: self,
            number,
        }
    }

    /// Adds the oldest waiting rows that fit. A key stands once, so that it names one answer.
    fn fill(&self, batch: &mut Vec<Waiter>) {
        let size = |row: &Record| row.call.len() + row.result.as_ref().map_or(0, String::len);
        let mut bytes: usize = batch.iter().map(|waiter| size(&waiter.row)).sum();
        let mut waiting = self.waiting();
        let oldest: Vec<_> = waiting.keys().copied().take(MAX_ROWS - 1).collect();
        for number in oldest {
            let row = &waiting[&number].row;
            if bytes + size(row) <= MAX_BYTES && batch.iter().all(|other| other.row.key != row.key)
            {
                bytes += size(row);
                batch.extend(waiting.remove(&number));
            }
        }
    }

    /// Sends a batch and answers its callers. An error means that nothing was sent.
    async fn lead(&self, slot: Slot<'_>, attempt: Attempt, own: Waiter) -> Result<(), Fault> {
        let connection = slot.connect().await?;
        let mut batch = vec![own];
        if attempt == Attempt::First {
            self.fill(&mut batch);
        }
        let keys = column(&batch, |row| &row.key);
        let owners = column(&batch, |row| &row.owner);
        let fingerprints = column(&batch, |row| &row.fingerprint);
        let calls = column(&batch, |row| &row.call);
        let results = column(&batch, |row| &row.result);
        let times = column(&batch, |row| to_micros(row.time_left));
        let values: Parameters<'_> = &[
            (&keys, Type::TEXT_ARRAY),
            (&owners, Type::TEXT_ARRAY),
            (&fingerprints, Type::TEXT_ARRAY),
            (&calls, Type::TEXT_ARRAY),
            (&results, Type::TEXT_ARRAY),
            (&times, Type::INT8_ARRAY),
        ];
        let written = match slot.run(connection, attempt, self.sql, values).await {
            // The refusal may be about another caller's row, so each should try alone.
            Err(Fault::Refused(cause)) if batch.len() > 1 => Err(Fault::Lost(cause)),
            written => written,
        };
        for Waiter { row, reply } in batch {
            let is_ours = |found: &Row| found.try_get(0).is_ok_and(|key: &str| key == row.key);
            let answer = written.as_ref().map(|rows| rows.iter().any(is_ours));
            let _ = reply.send(answer.map_err(Fault::clone));
        }
        Ok(())
    }
}

fn column<'a, T>(batch: &'a [Waiter], field: impl Fn(&'a Record) -> T) -> Vec<T> {
    batch.iter().map(|waiter| field(&waiter.row)).collect()
}

fn abandoned() -> Fault {
    Fault::Lost("the caller that sent the batch has gone".to_owned())
}
