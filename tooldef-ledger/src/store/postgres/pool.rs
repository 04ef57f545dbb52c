//! Runs transactions on pooled connections, and drops the connections that may be broken.

use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::{try_join, try_join_all, try_join3, try_join4};
use tokio::time::timeout;
use tokio_postgres::error::{Severity, SqlState};

use super::connection::{Connection, Connector, NO_ANSWER, describe, execute, query};
use crate::store::StoreError;
use crate::store::sql::{Attempt, Batch, Closing, Queue, Row, Slot, Tables, Transact};
use crate::util::lock;

/// A live server answers `BEGIN` at once, however long the statement behind it waits for a lock or
/// a disk. A connection that does not has gone silent, as they all do after a failover.
const BEGIN_TIMEOUT: Duration = Duration::from_secs(1);

/// The time that the server gets to report that it has cancelled a statement.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    pub(super) connector: Connector,
    pub(super) tables: Tables,
    /// Whoever takes a connection holds one of its slots.
    pub(super) queue: Queue,
    /// The statements that open each transaction.
    pub(super) begin: String,
    pub(super) statement_timeout: Duration,
    pub(super) idle: Mutex<Vec<Connection>>,
}

enum Fault {
    /// The connection is broken, silent, or of no more use.
    Lost(String),
    /// The connection works.
    Refused(String),
}

/// Drops the idle connections if a caller leaves before the server has answered at all. What
/// silenced one connection would make each of them hold up a call.
struct Doubt<'a>(Option<&'a Pool>);

impl Pool {
    /// Runs `sql` in a transaction of its own, in one round trip.
    pub(super) async fn query(&self, attempt: Attempt, sql: &str) -> Result<Vec<Row>, StoreError> {
        let mut connection = self.connect().await?;
        let client = &connection.client;
        // `try_join3` polls in order, so these are sent in order.
        let transaction = try_join3(
            answer(self.begin_limit(attempt), client.batch_execute(&self.begin)),
            answer(self.limit(), query(client, sql)),
            answer(self.limit(), client.batch_execute("COMMIT")),
        );
        let doubt = Doubt(Some(self));
        let outcome = connection.socket.drive(transaction).await;
        let ((), rows, ()) = self.give_back(connection, doubt, outcome)?;
        Ok(rows)
    }

    /// Closes claims in one round trip, and says whether it closed them all. Unlike a claim, this
    /// may land late without harm: it says what did happen, and replaces only its owner's record.
    async fn close(&self, keys: &[String], closings: &[Closing<'_>]) -> Result<bool, StoreError> {
        let mut connection = self.connect().await?;
        let client = &connection.client;
        let lock = self.tables.lock(keys);
        let close = self.tables.close(closings);
        let transaction = try_join4(
            answer(BEGIN_TIMEOUT, client.batch_execute(&self.begin)),
            answer(self.limit(), client.batch_execute(&lock)),
            answer(self.limit(), execute(client, &close)),
            answer(self.limit(), client.batch_execute("COMMIT")),
        );
        let doubt = Doubt(Some(self));
        let outcome = connection.socket.drive(transaction).await;
        let ((), (), closed, ()) = self.give_back(connection, doubt, outcome)?;
        Ok(closed == closings.len())
    }

    async fn connect(&self) -> Result<Connection, StoreError> {
        loop {
            let Some(mut connection) = lock(&self.idle).pop() else {
                return self.connector.connect().await.map_err(StoreError::new);
            };
            if !connection.socket.is_closed() {
                return Ok(connection);
            }
        }
    }

    /// Keeps the connection only if its `COMMIT` was answered. Closing it rolls back the rest.
    /// What broke it has probably broken the idle ones too.
    fn give_back<T>(
        &self,
        connection: Connection,
        mut doubt: Doubt<'_>,
        outcome: Result<T, Fault>,
    ) -> Result<T, StoreError> {
        doubt.0 = None;
        if let Err(Fault::Lost(_)) = outcome {
            lock(&self.idle).clear();
        }
        let value = outcome
            .map_err(|(Fault::Lost(cause) | Fault::Refused(cause))| StoreError::new(cause))?;
        lock(&self.idle).push(connection);
        Ok(value)
    }

    fn limit(&self) -> Duration {
        self.statement_timeout.saturating_add(GRACE)
    }

    /// The last attempt is not held to [`BEGIN_TIMEOUT`], since a busy pooler delays `BEGIN` too.
    fn begin_limit(&self, attempt: Attempt) -> Duration {
        match attempt {
            Attempt::First => BEGIN_TIMEOUT,
            Attempt::Last => self.limit(),
        }
    }
}

impl Transact for Pool {
    /// All but results take two round trips. The second may be held up in the network and land long
    /// after it was given up. The keys stay locked until then, so it still comes before their next update.
    async fn transact(
        &self,
        attempt: Attempt,
        batch: &Batch<'_>,
        _slot: Slot,
    ) -> Result<(), StoreError> {
        if attempt == Attempt::First
            && let Some(closings) = batch.closings()
            && self.close(&batch.keys, &closings).await?
        {
            return Ok(());
        }
        let mut connection = self.connect().await?;
        let client = &connection.client;
        let mut doubt = Doubt(Some(self));
        let transaction = async {
            let lock = self.tables.lock_and_read(&batch.keys);
            let begin = answer(self.begin_limit(attempt), client.batch_execute(&self.begin));
            let ((), found) = try_join(begin, answer(self.limit(), query(client, &lock))).await?;
            doubt.0 = None;
            let rows = self.tables.rows(found);
            let mut rows = rows.map_err(|error| Fault::Refused(error.to_string()))?;
            batch.apply(&mut rows);
            let writes = self.tables.write(&rows);
            let writes = try_join_all(writes.iter().map(|write| execute(client, write)));
            let commit = try_join(writes, client.batch_execute("COMMIT"));
            answer(self.limit(), commit).await.map(drop)
        };
        let outcome = connection.socket.drive(transaction).await;
        self.give_back(connection, doubt, outcome)
    }
}

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        if let Some(pool) = self.0 {
            lock(&pool.idle).clear();
        }
    }
}

async fn answer<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Fault> {
    let error = match timeout(limit, request).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(error)) => error,
        Err(_) => return Err(Fault::Lost(NO_ANSWER.to_owned())),
    };
    // A server that has become a standby is as good as lost: its name may lead elsewhere now.
    let only_the_statement = error.as_db_error().is_some_and(|refusal| {
        refusal.parsed_severity() == Some(Severity::Error)
            && *refusal.code() != SqlState::READ_ONLY_SQL_TRANSACTION
    });
    if only_the_statement {
        Err(Fault::Refused(describe(&error)))
    } else {
        Err(Fault::Lost(describe(&error)))
    }
}
