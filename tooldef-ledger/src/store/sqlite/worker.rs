//! The thread that owns the connection. Updates that wait together are committed together, so they
//! share one flush to disk, and each is answered only after that flush.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc, oneshot};

use super::file::{Database, is_busy};
use crate::store::sql::Tables;
use crate::store::{Purpose, Rows, StoreError, Update};
use crate::util::BoxError;

/// How many jobs one transaction takes at most, which bounds how long it holds the lock. As many
/// again can be queued. Further callers wait for room, and leave nothing behind if they go.
const MAX_BATCH: usize = 128;

/// SQLite's own waits grow to 100 ms, in which a busier process takes the lock again and again.
const BUSY_PAUSE: Duration = Duration::from_millis(1);

const STOPPED: &str = "the SQLite store's thread has stopped";

pub(super) enum Work {
    Select(String),
    Update(Update),
}

struct Job {
    work: Work,
    reply: oneshot::Sender<Result<Rows, StoreError>>,
}

/// The thread ends, and closes the file, when this is dropped.
pub(super) struct Worker {
    pub(super) tables: Arc<Tables>,
    jobs: mpsc::Sender<Job>,
    /// Reads and claims need one of these to wait for room in the queue. So however many of them
    /// there are, only a few transactions' worth stand before a result or a renewal.
    low_priority: Semaphore,
}

impl Worker {
    pub(super) async fn start(path: PathBuf) -> Result<Self, BoxError> {
        let (jobs, queue) = mpsc::channel(MAX_BATCH);
        let (reply, opened) = oneshot::channel();
        let thread = thread::Builder::new().name("tooldef-sqlite".to_owned());
        thread.spawn(move || match Database::open(&path) {
            Ok((database, tables)) => {
                let tables = Arc::new(tables);
                let _ = reply.send(Ok(tables.clone()));
                serve(&database, &tables, queue);
            }
            Err(error) => {
                let _ = reply.send(Err(error));
            }
        })?;
        Ok(Self {
            tables: opened.await.map_err(|_| STOPPED)??,
            jobs,
            low_priority: Semaphore::new(MAX_BATCH),
        })
    }

    pub(super) async fn ask(&self, work: Work) -> Result<Rows, StoreError> {
        let turn = match &work {
            Work::Update(update) if update.purpose() != Purpose::Begin => None,
            _ => self.low_priority.acquire().await.ok(),
        };
        let (reply, answer) = oneshot::channel();
        let queued = self.jobs.send(Job { work, reply }).await;
        queued.map_err(|_| StoreError::new(STOPPED))?;
        drop(turn);
        answer.await.map_err(|_| StoreError::new(STOPPED))?
    }
}

/// A busy file is tried again for as long as somebody waits for the answer.
fn serve(database: &Database, tables: &Tables, mut queue: mpsc::Receiver<Job>) {
    let mut reads = Vec::new();
    let mut writes = Vec::new();
    loop {
        let mut arrivals = Vec::new();
        if reads.is_empty() && writes.is_empty() {
            if queue.blocking_recv_many(&mut arrivals, MAX_BATCH) == 0 {
                return;
            }
        } else {
            thread::sleep(BUSY_PAUSE);
            let room = MAX_BATCH - reads.len() - writes.len();
            arrivals.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
        }
        for job in arrivals {
            match job.work {
                Work::Select(_) => reads.push(job),
                Work::Update(_) => writes.push(job),
            }
        }
        attempt(database, tables, "BEGIN", &mut reads);
        attempt(database, tables, "BEGIN IMMEDIATE", &mut writes);
    }
}

/// Answers all of `jobs`, unless the file is busy: then they stay.
fn attempt(database: &Database, tables: &Tables, begin: &str, jobs: &mut Vec<Job>) {
    jobs.retain(|job| !job.reply.is_closed());
    if jobs.is_empty() {
        return;
    }
    let outcome = transact(database, tables, begin, jobs);
    if !database.connection.is_autocommit() {
        // If this fails too, so does the next `BEGIN`, and its callers hear of it.
        let _ = database.run("ROLLBACK");
    }
    match outcome {
        Ok(answers) => {
            for (job, rows) in jobs.drain(..).zip(answers) {
                let _ = job.reply.send(Ok(rows));
            }
        }
        Err(error) if is_busy(&error) => {}
        Err(error) => {
            for job in jobs.drain(..) {
                let _ = job.reply.send(Err(StoreError::new(error.to_string())));
            }
        }
    }
}

fn transact(
    database: &Database,
    tables: &Tables,
    begin: &str,
    jobs: &[Job],
) -> Result<Vec<Rows>, BoxError> {
    database.check_in_place()?;
    database.run(begin)?;
    let mut answers = Vec::new();
    for job in jobs {
        answers.push(match &job.work {
            Work::Select(sql) => tables.rows(database.select(sql)?)?,
            Work::Update(update) => {
                if tables.is_sweep_due() {
                    database.run(&tables.sweep())?;
                }
                let mut rows =
                    tables.rows(database.select(&tables.lock_and_read(update.keys()))?)?;
                update.apply(&mut rows);
                for statement in tables.write(&rows) {
                    database.write(statement)?;
                }
                rows
            }
        });
    }
    database.run("COMMIT")?;
    Ok(answers)
}
