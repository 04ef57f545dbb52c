//! Lets writes of one kind that come together share one statement and one flush.
//!
//! No task serves the queue. A caller that gets a connection takes the oldest waiting rows along
//! with its own, and answers their callers. A write that finds no other under way is sent at once.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::fault::Fault;
use super::pool::{Attempt, Parameter, Pool, Priority, Slot};
use crate::store::Record;
use crate::store::table::to_micros;

const MAX_ROWS: usize = 64;

/// Keeps a batch well within the time that one statement gets.
const MAX_BYTES: usize = 256 * 1024;

/// How long a write waits for the statement before it, to gather company. It is short, so that a
/// distant server, or a statement that hangs, delays nobody much.
const MAX_GATHERING: Duration = Duration::from_millis(3);

/// The callers of one statement, which takes rows and returns the keys that it wrote.
pub(super) struct Batcher {
    /// The statement for this many rows.
    sql: fn(usize) -> String,
    /// Held by the caller whose statement the next ones wait for.
    turn: Semaphore,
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
    pub(super) fn new(sql: fn(usize) -> String, priority: Priority) -> Self {
        Self {
            sql,
            turn: Semaphore::new(1),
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
            let lead = async {
                let turn = timeout(MAX_GATHERING, self.turn.acquire()).await;
                (turn, pool.slot(self.priority).await)
            };
            let (_turn, slot) = match select(&mut answer, pin!(lead)).await {
                Either::Left((answer, _)) => return answer.unwrap_or_else(|_| Err(abandoned())),
                Either::Right((lead, _)) => lead,
            };
            if let Some(waiter) = ticket.withdraw() {
                self.lead(slot?, attempt, waiter).await?;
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
        let times: Vec<_> = batch
            .iter()
            .map(|waiter| to_micros(waiter.row.time_left))
            .collect();
        let mut values: Vec<Parameter<'_>> = Vec::new();
        for (Waiter { row, .. }, time) in batch.iter().zip(&times) {
            values.push((&row.key, Type::TEXT));
            values.push((&row.owner, Type::TEXT));
            values.push((&row.fingerprint, Type::TEXT));
            values.push((&row.call, Type::TEXT));
            values.push((&row.result, Type::TEXT));
            values.push((time, Type::INT8));
        }
        let sql = (self.sql)(batch.len());
        let written = match slot.run(connection, attempt, &sql, &values).await {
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

fn abandoned() -> Fault {
    Fault::Lost("the caller that sent the batch has gone".to_owned())
}
