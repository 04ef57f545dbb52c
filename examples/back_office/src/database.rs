//! The application's own SQLite database, on a thread that does its jobs in order.

use std::path::Path;
use std::sync::mpsc;
use std::thread;

use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::Error;

type Job = Box<dyn FnOnce(&Connection) + Send>;

#[derive(Clone)]
pub struct Database(mpsc::Sender<Job>);

impl Database {
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let connection = Connection::open(path)?;
        connection.execute_batch(include_str!("schema.sql"))?;
        let (sender, jobs) = mpsc::channel::<Job>();
        thread::spawn(move || jobs.into_iter().for_each(|job| job(&connection)));
        Ok(Self(sender))
    }

    /// Queues a job and returns at once.
    pub fn spawn(&self, job: impl FnOnce(&Connection) + Send + 'static) {
        if self.0.send(Box::new(job)).is_err() {
            tracing::error!("the database's thread has stopped");
        }
    }

    /// Queues a job and waits for its result.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, result) = oneshot::channel();
        self.spawn(move |connection| drop(sender.send(job(connection))));
        result.await?
    }

    /// Waits for every job that was queued before.
    pub async fn flush(&self) -> Result<(), Error> {
        self.run(|_| Ok(())).await
    }
}
