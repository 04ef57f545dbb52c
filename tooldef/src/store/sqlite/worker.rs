//! The thread that owns the connection. Writes that wait together are committed together, so they
//! share one flush to disk, and each is answered only after that flush.

use std::iter;
use std::path::PathBuf;
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::sync::{Semaphore, mpsc, oneshot};

use super::file::{BUSY_PAUSE, Database, is_busy};
use super::statements::Statements;
use crate::store::table::to_micros;
use crate::store::{StoreError, StoreFuture};

/// How many operations one transaction takes at most, which bounds how long it holds the lock.
/// As many again can be queued. Further callers wait for room, and leave nothing behind if they go.
const MAX_BATCH: usize = 128;

#[derive(Clone, Copy)]
pub(super) enum Access {
    Read,
    /// A write for a call that has not started.
    Claim,
    /// A result, a renewal or a release.
    Write,
}

/// The thread ends, and closes the file, when this is dropped.
pub(super) struct Worker {
    jobs: mpsc::Sender<(Access, Box<dyn Job>)>,
    /// Reads and claims need one of these to wait for room in the queue. So however many of them
    /// there are, only a few transactions' worth stand before a result or a renewal.
    low_priority: Semaphore,
}

impl Worker {
    pub(super) async fn start(path: PathBuf) -> Result<Self, StoreError> {
        let (jobs, queue) = mpsc::channel(MAX_BATCH);
        let low_priority = Semaphore::new(MAX_BATCH);
        let (reply, opened) = oneshot::channel();
        let work = move || match Database::open(&path) {
            Ok(database) => {
                let _ = reply.send(Ok(Self { jobs, low_priority }));
                serve(&database, queue);
            }
            Err(error) => {
                let _ = reply.send(Err(error));
            }
        };
        let thread = thread::Builder::new().name("tooldef-sqlite".to_owned());
        thread.spawn(work).map_err(StoreError::new)?;
        opened.await.map_err(|_| stopped())?
    }

    /// Runs `operation` in a transaction, with the time at which the transaction began.
    pub(super) fn ask<T: Send + 'static>(
        &self,
        access: Access,
        operation: impl Fn(&mut Statements<'_>, i64) -> rusqlite::Result<T> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        Box::pin(async move {
            let (reply, answer) = oneshot::channel();
            let request = Box::new(Request {
                operation,
                output: None,
                reply,
            });
            let turn = match access {
                Access::Read | Access::Claim => self.low_priority.acquire().await.ok(),
                Access::Write => None,
            };
            let queued = self.jobs.send((access, request)).await;
            queued.map_err(|_| stopped())?;
            drop(turn);
            answer.await.map_err(|_| stopped())?
        })
    }
}

fn stopped() -> StoreError {
    StoreError::new("the SQLite store's thread has stopped")
}

trait Job: Send {
    fn is_awaited(&self) -> bool;
    /// Runs again if its transaction finds the file busy.
    fn run(&mut self, statements: &mut Statements<'_>, now: i64) -> rusqlite::Result<()>;
    fn answer(self: Box<Self>, committed: Result<(), &str>);
}

struct Request<F, T> {
    operation: F,
    output: Option<T>,
    reply: oneshot::Sender<Result<T, StoreError>>,
}

impl<F, T> Job for Request<F, T>
where
    F: Fn(&mut Statements<'_>, i64) -> rusqlite::Result<T> + Send,
    T: Send,
{
    fn is_awaited(&self) -> bool {
        !self.reply.is_closed()
    }

    fn run(&mut self, statements: &mut Statements<'_>, now: i64) -> rusqlite::Result<()> {
        self.output = Some((self.operation)(statements, now)?);
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<(), &str>) {
        let output = committed.and(self.output.ok_or("the operation did not run"));
        let _ = self.reply.send(output.map_err(StoreError::new));
    }
}

/// A busy file is tried again for as long as somebody waits for the answer.
fn serve(database: &Database, mut queue: mpsc::Receiver<(Access, Box<dyn Job>)>) {
    let mut statements = Statements::new(&database.connection);
    let mut reads = Vec::new();
    let mut writes = Vec::new();
    loop {
        let waiting = reads.len() + writes.len();
        let first = if waiting == 0 {
            let Some(job) = queue.blocking_recv() else {
                return;
            };
            Some(job)
        } else {
            thread::sleep(BUSY_PAUSE);
            None
        };
        let arrivals = first
            .into_iter()
            .chain(iter::from_fn(|| queue.try_recv().ok()));
        let awaited = arrivals.filter(|(_, job)| job.is_awaited());
        for (access, job) in awaited.take(MAX_BATCH - waiting) {
            match access {
                Access::Read => reads.push(job),
                Access::Claim | Access::Write => writes.push(job),
            }
        }
        attempt(database, &mut statements, "BEGIN", &mut reads);
        attempt(database, &mut statements, "BEGIN IMMEDIATE", &mut writes);
    }
}

/// Answers all of `jobs`, unless the file is busy: then they stay.
fn attempt(
    database: &Database,
    statements: &mut Statements<'_>,
    begin: &'static str,
    jobs: &mut Vec<Box<dyn Job>>,
) {
    jobs.retain(|job| job.is_awaited());
    if jobs.is_empty() {
        return;
    }
    let mut outcome = database.check_in_place();
    if outcome.is_ok() {
        outcome = match transact(statements, begin, jobs) {
            Err(error) if is_busy(&error) => return,
            outcome => outcome.map_err(|error| format!("SQLite: {error}")),
        };
    }
    for job in jobs.drain(..) {
        job.answer(outcome.as_ref().copied().map_err(String::as_str));
    }
}

fn transact(
    statements: &mut Statements<'_>,
    begin: &'static str,
    jobs: &mut [Box<dyn Job>],
) -> rusqlite::Result<()> {
    let outcome = statements.run(begin).and_then(|()| {
        // Read once the lock is held, so that no lease is used up by the wait for it.
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let now = to_micros(now.unwrap_or_default());
        for job in jobs {
            job.run(statements, now)?;
        }
        statements.run("COMMIT")
    });
    if statements.is_in_transaction() {
        statements.run("ROLLBACK")?;
    }
    outcome
}
