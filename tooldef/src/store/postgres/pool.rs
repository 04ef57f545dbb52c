//! Lends connections, runs each statement in a transaction of its own, and drops the connections
//! that may be broken.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::try_join;
use tokio::sync::{AcquireError, Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::connection::{Connection, Connector};
use super::fault::{Fault, NO_ANSWER};
use super::sql;

const DEFAULT_SIZE: usize = 10;

/// A live server answers `BEGIN` at once, however long the statement behind it waits for a lock or
/// a disk. A connection that does not has gone silent, as they all do after a failover.
const BEGIN_TIMEOUT: Duration = Duration::from_secs(1);

/// The time that the server gets to report that it has cancelled a statement.
const GRACE: Duration = Duration::from_secs(1);

pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);
pub(super) type Parameters<'a> = &'a [Parameter<'a>];

/// A statement whose connection is lost is sent once more.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Attempt {
    First,
    /// This one is not held to [`BEGIN_TIMEOUT`], since a busy pooler delays `BEGIN` too.
    Last,
}

/// Work for calls that have started goes before work for new ones, however many of those wait.
#[derive(Clone, Copy)]
pub(super) enum Priority {
    /// Results, renewals and releases.
    High,
    /// Claims, reads and sweeps.
    Low,
}

/// deadpool is not used here: its `resize` leaves the old number of permits in a pool that is not
/// full, and a [`Slot`] must be had before its connection.
pub(super) struct Pool {
    connector: Arc<Connector>,
    /// The statements that open each transaction.
    begin: String,
    statement_timeout: Duration,
    pub(super) size: usize,
    slots: Semaphore,
    /// Work of low priority needs one of these before it may queue for a slot.
    low_priority: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    pub(super) fn new(
        connector: Connector,
        first: Connection,
        quoted_schema: &str,
        statement_timeout: Duration,
    ) -> Self {
        Self {
            connector: Arc::new(connector),
            begin: sql::begin(quoted_schema, statement_timeout),
            statement_timeout,
            size: DEFAULT_SIZE,
            slots: Semaphore::new(DEFAULT_SIZE),
            low_priority: Semaphore::new(low_priority_share(DEFAULT_SIZE)),
            idle: Mutex::new(vec![first]),
        }
    }

    /// A pool that takes over the idle connections of this one.
    pub(super) fn resized(&self, size: usize) -> Self {
        Self {
            connector: self.connector.clone(),
            begin: self.begin.clone(),
            statement_timeout: self.statement_timeout,
            size,
            slots: Semaphore::new(size),
            low_priority: Semaphore::new(low_priority_share(size)),
            idle: Mutex::new(self.idle().drain(..).take(size).collect()),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until fewer than `size` connections are in use.
    pub(super) async fn slot(&self, priority: Priority) -> Result<Slot<'_>, Fault> {
        let refusal = |closed: AcquireError| Fault::Refused(closed.to_string());
        let share = match priority {
            Priority::High => None,
            Priority::Low => Some(self.low_priority.acquire().await.map_err(refusal)?),
        };
        Ok(Slot {
            pool: self,
            _permit: self.slots.acquire().await.map_err(refusal)?,
            _share: share,
            is_in_doubt: false,
        })
    }

    pub(super) async fn run(
        &self,
        priority: Priority,
        attempt: Attempt,
        sql: &str,
        values: Parameters<'_>,
    ) -> Result<Vec<Row>, Fault> {
        let slot = self.slot(priority).await?;
        let connection = slot.connect().await?;
        slot.run(connection, attempt, sql, values).await
    }
}

/// A fifth of the connections is kept back, so that claims that hang do not hold up a renewal.
fn low_priority_share(size: usize) -> usize {
    size - size / 5
}

/// The right to use one connection, for one statement.
pub(super) struct Slot<'a> {
    pool: &'a Pool,
    _permit: SemaphorePermit<'a>,
    _share: Option<SemaphorePermit<'a>>,
    /// A statement was sent, and its connection has not been seen to work since.
    is_in_doubt: bool,
}

impl Slot<'_> {
    pub(super) async fn connect(&self) -> Result<Connection, Fault> {
        loop {
            let Some(mut connection) = self.pool.idle().pop() else {
                break;
            };
            if !connection.socket.is_closed() {
                return Ok(connection);
            }
        }
        self.pool.connector.connect().await.map_err(Fault::Refused)
    }

    /// Runs a statement in a transaction. The statement is not named, so nothing outlasts the
    /// transaction, and a pooler can lend the server's connection to others.
    ///
    /// `COMMIT` is sent only once the statement is answered. Otherwise a statement that was given
    /// up, behind a lock or in a stalled network, could take effect much later: it could open an
    /// approval again after its second attempt had been used.
    ///
    /// The connection goes back to the pool only when `COMMIT` is answered. If this future is
    /// dropped sooner, the connection may still be at work, and is closed.
    pub(super) async fn run(
        mut self,
        mut connection: Connection,
        attempt: Attempt,
        sql: &str,
        values: Parameters<'_>,
    ) -> Result<Vec<Row>, Fault> {
        let pool = self.pool;
        let client = &connection.client;
        let limit = pool.statement_timeout.saturating_add(GRACE);
        let begin_limit = match attempt {
            Attempt::First => BEGIN_TIMEOUT,
            Attempt::Last => limit,
        };
        let transaction = async {
            // `try_join` polls in order, so these two are sent in order, in one round trip.
            let begin = answer(begin_limit, client.batch_execute(&pool.begin));
            let statement = answer(limit, client.query_typed(sql, values));
            let (begun, rows) = try_join(begin, statement).await?;
            // After a refusal, this rolls back.
            let committed = answer(limit, client.batch_execute("COMMIT")).await?;
            Ok::<_, Fault>(begun.and(committed).and(rows))
        };
        self.is_in_doubt = true;
        let outcome = connection.socket.drive(transaction).await?;
        self.is_in_doubt = false;
        pool.idle().push(connection);
        outcome
    }
}

impl Drop for Slot<'_> {
    /// What broke one connection has probably broken the idle ones, which would each hold up a call.
    fn drop(&mut self) {
        if self.is_in_doubt {
            self.pool.idle().clear();
        }
    }
}

/// The server's answer, which may be a refusal. The outer error is the loss of the connection.
async fn answer<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<Result<T, Fault>, Fault> {
    let answer = timeout(limit, request).await;
    let answer = answer.map_err(|_| Fault::Lost(NO_ANSWER.to_owned()))?;
    match answer.map_err(Fault::from) {
        Err(lost @ Fault::Lost(_)) => Err(lost),
        answer => Ok(answer),
    }
}
