//! Opens a store: connects, and finds or creates the tables.

use std::error::Error;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use tokio::time::timeout;
use tokio_postgres::Client;

use super::PostgresStore;
use super::connection::{Connector, NO_ANSWER, PasswordSource, describe, execute, query};
use super::pool::Pool;
use super::settings::Settings;
use crate::store::StoreError;
use crate::store::sql::{
    BEGIN_OPENING, Dialect, Queue, Row, STATEMENT_TIMEOUT, Sql, Statement, Tables, Texts,
    begin_postgres,
};
use crate::util::BoxError;

/// A little more than the server gives each statement of an opening, which may be a migration.
const OPEN_TIMEOUT: Duration = Duration::from_secs(605);

/// The settings of a [`PostgresStore`] that is not open yet.
///
/// ```no_run
/// use tooldef::store::PostgresStore;
///
/// # async fn example() -> Result<(), tooldef::store::StoreError> {
/// let store = PostgresStore::builder("postgres://app@db.example/app")
///     .schema("tooldef")
///     .password(|| async { std::fs::read_to_string("/run/secrets/database") })
///     .connect()
///     .await?;
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct PostgresStoreBuilder {
    connection_string: String,
    schema: Option<String>,
    password: Option<PasswordSource>,
    pool_size: usize,
    statement_timeout: Duration,
}

impl PostgresStoreBuilder {
    pub(super) fn new(connection_string: &str) -> Self {
        Self {
            connection_string: connection_string.to_owned(),
            schema: None,
            password: None,
            pool_size: 10,
            statement_timeout: STATEMENT_TIMEOUT,
        }
    }

    /// Keeps the tables in this schema, which is created if it is missing. The name is taken as it
    /// is, capitals included. It overrides `schema=NAME` in the connection string.
    pub fn schema(mut self, name: impl Into<String>) -> Self {
        self.schema = Some(name.into());
        self
    }

    /// Asks `source` for the password of each new connection, as IAM tokens and rotated secrets
    /// need. It overrides a password in the connection string. If it fails, or takes 30 s, so does
    /// the operation that needed the connection.
    pub fn password<F, E>(mut self, source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        self.password = Some(Box::new(move || {
            source().map_err(|error| error.into().to_string()).boxed()
        }));
        self
    }

    /// Sets how many connections may be open at once: 10 by default, from 1 to 10,000.
    pub fn pool_size(mut self, connections: usize) -> Self {
        self.pool_size = connections.clamp(1, 10_000);
        self
    }

    /// Sets how long the server may work on one statement: 4 s by default. Keep it well under the
    /// dispatcher's lease, so that a renewal that hangs can be sent again in time.
    pub fn statement_timeout(mut self, timeout: Duration) -> Self {
        self.statement_timeout = timeout;
        self
    }

    /// Connects, and creates or migrates the tables if need be.
    ///
    /// # Errors
    ///
    /// The same as those of [`PostgresStore::connect`].
    pub async fn connect(self) -> Result<PostgresStore, StoreError> {
        match self.open().await {
            Ok(pool) => Ok(PostgresStore {
                pool: Arc::new(pool),
            }),
            Err(error) => Err(StoreError::new(format!(
                "cannot open the PostgreSQL store: {error}"
            ))),
        }
    }

    async fn open(self) -> Result<Pool, BoxError> {
        let Settings { hosts, tls, schema } = Settings::parse(&self.connection_string)?;
        let tls = match tls {
            Some(tls) => Some(tokio::task::spawn_blocking(move || tls.connector()).await??),
            None => None,
        };
        let connector = Connector {
            hosts,
            tls,
            password: self.password,
        };
        let mut first = connector.connect().await?;
        let opening = open_tables(Opening(&first.client), self.schema.or(schema));
        Ok(Pool {
            tables: first.socket.drive(opening).await?,
            connector,
            queue: Queue::new(self.pool_size),
            begin: begin_postgres(self.statement_timeout),
            statement_timeout: self.statement_timeout,
            idle: Mutex::new(vec![first]),
        })
    }
}

/// Shows nothing of the connection string.
impl fmt::Debug for PostgresStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStoreBuilder")
            .field("schema", &self.schema)
            .field("pool_size", &self.pool_size)
            .field("statement_timeout", &self.statement_timeout)
            .finish_non_exhaustive()
    }
}

async fn open_tables(mut db: Opening<'_>, schema: Option<String>) -> Result<Tables, BoxError> {
    db.query(BEGIN_OPENING).await?;
    let tables = Tables::open(&mut db, Dialect::Postgres, schema.as_deref()).await?;
    db.query("COMMIT").await?;
    Ok(tables)
}

struct Opening<'a>(&'a Client);

impl Sql for Opening<'_> {
    const TEXTS: Texts = Texts::Bound;

    async fn query(&mut self, sql: &str) -> Result<Vec<Row>, BoxError> {
        patiently(query(self.0, sql)).await
    }

    async fn execute(&mut self, statement: Statement<'_>) -> Result<(), BoxError> {
        patiently(execute(self.0, &statement)).await.map(drop)
    }
}

async fn patiently<T>(
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, BoxError> {
    let answer = timeout(OPEN_TIMEOUT, request).await;
    Ok(answer
        .map_err(|_| NO_ANSWER)?
        .map_err(|error| describe(&error))?)
}
