//! A connection of the application's pool, which goes back with no transaction open.
//!
//! sqlx's own `Transaction` cannot close its connection. Dropped during a long query, it would keep
//! its locks and its place in the pool until the query ends.

use std::error::Error;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, ColumnIndex, Connection, Database, Decode, Executor, Pool};
use sqlx::{Row as _, SqlSafeStr};
use sqlx_core::transaction::TransactionManager;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::dialect;
use crate::store::sql::{Dialect, Row, Slot, Sql, Statement, Texts};
use crate::util::{BoxError, BoxFuture};

/// A rollback that takes longer is taken to wait behind a query.
const ROLLBACK_TIMEOUT: Duration = Duration::from_millis(500);

/// A database of sqlx. No driver is named, so that the application's features choose them.
pub trait Driver: Database {
    /// Runs one or more statements without preparing them, and gives all their rows.
    fn run(connection: &mut Self::Connection, sql: String)
    -> BoxFuture<'_, sqlx::Result<Vec<Row>>>;
}

impl<DB: Database> Driver for DB
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    for<'r> String: Decode<'r, DB>,
    usize: ColumnIndex<DB::Row>,
{
    fn run(connection: &mut DB::Connection, sql: String) -> BoxFuture<'_, sqlx::Result<Vec<Row>>> {
        let answer = connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql)));
        Box::pin(async move {
            let mut rows = Vec::new();
            for found in answer.await? {
                // Both databases give a number as text if they are asked for text.
                let columns = (0..found.len()).map(|column| found.try_get_unchecked(column));
                rows.push(columns.collect::<sqlx::Result<Row>>()?);
            }
            Ok(rows)
        })
    }
}

pub(super) struct Open<DB: Database> {
    /// It is taken only when this is dropped.
    held: Option<(PoolConnection<DB>, Option<Slot>)>,
    /// Whether all that was sent has been answered, and no transaction is open.
    is_settled: bool,
    /// A drop can come from outside the runtime.
    runtime: Handle,
}

impl<DB: Driver> Open<DB> {
    pub(super) async fn acquire(pool: &Pool<DB>, slot: Option<Slot>) -> Result<Self, BoxError> {
        Ok(Self {
            runtime: Handle::try_current()?,
            held: Some((pool.acquire().await?, slot)),
            is_settled: false,
        })
    }

    pub(super) fn connection(&mut self) -> &mut DB::Connection {
        let (connection, _) = self.held.as_mut().expect("it is held until the drop");
        connection
    }

    /// sqlx must know of the transaction, so that one that a tool begins is a savepoint in it.
    pub(super) async fn begin(&mut self, sql: &str) -> Result<(), BoxError> {
        loop {
            let sql = AssertSqlSafe(sql).into_sql_str();
            match DB::TransactionManager::begin(self.connection(), Some(sql)).await {
                // Another process has had SQLite's write lock for the pool's `busy_timeout`.
                Err(error) if dialect::<DB>().is_some_and(|db| is_retryable(db, &error)) => {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    /// Runs the last `statements`, and commits.
    pub(super) async fn commit(&mut self, mut statements: Vec<String>) -> Result<(), BoxError> {
        // This saves a round trip. The second transaction is empty, and is there for sqlx to end,
        // which it does before the connection's next use.
        statements.push("COMMIT; BEGIN".to_owned());
        DB::run(self.connection(), statements.join("; ")).await?;
        self.is_settled = DB::TransactionManager::get_transaction_depth(self.connection()) == 1;
        DB::TransactionManager::start_rollback(self.connection());
        Ok(())
    }
}

impl<DB: Driver> Sql for Open<DB> {
    /// With parameters, sqlx needs either a named statement, which a pooler may lose, or one more
    /// round trip for each statement.
    const TEXTS: Texts = Texts::Encoded;

    async fn query(&mut self, sql: &str) -> Result<Vec<Row>, BoxError> {
        Ok(DB::run(self.connection(), sql.to_owned()).await?)
    }

    async fn execute(&mut self, statement: Statement<'_>) -> Result<(), BoxError> {
        DB::run(self.connection(), statement.sql).await?;
        Ok(())
    }
}

impl<DB: Database> Drop for Open<DB> {
    fn drop(&mut self) {
        let _entered = self.runtime.enter();
        if let Some((connection, slot)) = self.held.take()
            && !self.is_settled
        {
            self.runtime.spawn(roll_back(connection, slot));
        }
    }
}

async fn roll_back<DB: Database>(mut connection: PoolConnection<DB>, _slot: Option<Slot>) {
    let rollback = async {
        DB::TransactionManager::rollback(&mut connection).await?;
        // A read has no transaction to roll back, and may still be under way.
        connection.ping().await
    };
    let is_idle = match dialect::<DB>() {
        Some(Dialect::Postgres) => matches!(timeout(ROLLBACK_TIMEOUT, rollback).await, Ok(Ok(()))),
        // Closing would not stop SQLite's query.
        _ => rollback.await.is_ok(),
    };
    if !is_idle || connection.is_in_transaction() {
        connection.close_on_drop();
    }
}

pub(super) fn is_retryable(dialect: Dialect, error: &(dyn Error + 'static)) -> bool {
    const SQLITE_BUSY: u32 = 5;
    const SQLITE_LOCKED: u32 = 6;
    let Some(sqlx::Error::Database(refusal)) = error.downcast_ref() else {
        return false;
    };
    let code = refusal.code().unwrap_or_default();
    match dialect {
        // A serialisation failure, or a deadlock.
        Dialect::Postgres => code == "40001" || code == "40P01",
        // The low byte of an extended code is its class.
        Dialect::Sqlite => code
            .parse()
            .is_ok_and(|code: u32| matches!(code & 0xff, SQLITE_BUSY | SQLITE_LOCKED)),
    }
}
