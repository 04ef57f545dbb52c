//! The thread that owns the connection. Writes that wait together are committed together, so they
//! share one flush to disk, and each is answered only after that flush.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::file::{BUSY_PAUSE, Database, is_busy};
use crate::store::table::to_micros;
use crate::store::{StoreError, StoreFuture};

/// How many operations one transaction takes at most, which bounds how long it holds the lock.
const MAX_BATCH: usize = 128;

#[derive(Clone, Copy)]
pub(super) enum Access {
    Read,
    Write,
}

/// The thread ends, and closes the file, when this is dropped.
pub(super) struct Worker(mpsc::Sender<(Access, Box<dyn Job>)>);

impl Worker {
    pub(super) async fn start(path: PathBuf) -> Result<Self, StoreError> {
        let (jobs, queue) = mpsc::channel();
        let (reply, opened) = oneshot::channel();
        let work = move || match Database::open(&path) {
            Ok(database) => {
                let _ = reply.send(Ok(Self(jobs)));
                serve(&database, &queue);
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
        operation: impl Fn(&Connection, i64) -> rusqlite::Result<T> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        Box::pin(async move {
            let (reply, answer) = oneshot::channel();
            let request = Box::new(Request {
                operation,
                output: None,
                reply,
            });
            self.0.send((access, request)).map_err(|_| stopped())?;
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
    fn run(&mut self, connection: &Connection, now: i64) -> rusqlite::Result<()>;
    fn answer(self: Box<Self>, committed: Result<(), &str>);
}

struct Request<F, T> {
    operation: F,
    output: Option<T>,
    reply: oneshot::Sender<Result<T, StoreError>>,
}

impl<F, T> Job for Request<F, T>
where
    F: Fn(&Connection, i64) -> rusqlite::Result<T> + Send,
    T: Send,
{
    fn is_awaited(&self) -> bool {
        !self.reply.is_closed()
    }

    fn run(&mut self, connection: &Connection, now: i64) -> rusqlite::Result<()> {
        self.output = Some((self.operation)(connection, now)?);
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<(), &str>) {
        let output = committed.and(self.output.ok_or("the operation did not run"));
        let _ = self.reply.send(output.map_err(StoreError::new));
    }
}

/// A busy file is tried again for as long as somebody waits for the answer.
fn serve(database: &Database, queue: &mpsc::Receiver<(Access, Box<dyn Job>)>) {
    let mut reads = Vec::new();
    let mut writes = Vec::new();
    loop {
        let waiting = reads.len() + writes.len();
        let first = if waiting == 0 {
            let Ok(job) = queue.recv() else { return };
            Some(job)
        } else {
            thread::sleep(BUSY_PAUSE);
            None
        };
        let arrivals = first.into_iter().chain(queue.try_iter());
        for (access, job) in arrivals.take(MAX_BATCH - waiting) {
            match access {
                Access::Read => reads.push(job),
                Access::Write => writes.push(job),
            }
        }
        attempt(database, "BEGIN", &mut reads);
        attempt(database, "BEGIN IMMEDIATE", &mut writes);
    }
}

/// Answers all of `jobs`, unless the file is busy: then they stay.
fn attempt(database: &Database, begin: &str, jobs: &mut Vec<Box<dyn Job>>) {
    jobs.retain(|job| job.is_awaited());
    if jobs.is_empty() {
        return;
    }
    let mut outcome = database.check_in_place();
    if outcome.is_ok() {
        outcome = match transact(&database.connection, begin, jobs) {
            Err(error) if is_busy(&error) => return,
            outcome => outcome.map_err(|error| format!("SQLite: {error}")),
        };
    }
    for job in jobs.drain(..) {
        job.answer(outcome.as_ref().copied().map_err(String::as_str));
    }
}

fn transact(
    connection: &Connection,
    begin: &str,
    jobs: &mut [Box<dyn Job>],
) -> rusqlite::Result<()> {
    let execute = |sql| connection.prepare_cached(sql)?.execute([]).map(drop);
    let outcome = execute(begin).and_then(|()| {
        // Read once the lock is held, so that no lease is used up by the wait for it.
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let now = to_micros(now.unwrap_or_default());
        for job in jobs {
            job.run(connection, now)?;
        }
        execute("COMMIT")
    });
    if !connection.is_autocommit() {
        execute("ROLLBACK")?;
    }
    outcome
}
