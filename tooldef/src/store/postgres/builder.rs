//! Opens a store: connects, and finds or creates the tables.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::connection::{Connector, PasswordSource};
use super::fault::{NO_ANSWER, describe};
use super::pool::Pool;
use super::settings::Settings;
use super::{PostgresStore, sql};
use crate::store::StoreError;
use crate::store::table::check_format;

/// With the second that the server gets to report it, this is half the default `store_timeout`,
/// so a call has time for two attempts.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(4);

/// Opening may have to wait for other hosts, so the server gives each of its statements 30 s.
const OPEN_TIMEOUT: Duration = Duration::from_secs(35);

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
    statement_timeout: Duration,
}

impl PostgresStoreBuilder {
    pub(super) fn new(connection_string: &str) -> Self {
        Self {
            connection_string: connection_string.to_owned(),
            schema: None,
            password: None,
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
        let ask = move || source().map_err(|error| error.into().to_string()).boxed();
        self.password = Some(Box::new(ask));
        self
    }

    /// Sets how long the server may work on one statement: 4 s by default. Keep it well under the
    /// dispatcher's lease, so that a renewal that hangs can be sent again in time.
    pub fn statement_timeout(mut self, timeout: Duration) -> Self {
        self.statement_timeout = timeout;
        self
    }

    /// Connects, and creates the tables if they are missing.
    ///
    /// # Errors
    ///
    /// The same as those of [`PostgresStore::connect`].
    pub async fn connect(self) -> Result<PostgresStore, StoreError> {
        match self.open().await {
            Ok(pool) => Ok(PostgresStore::new(pool)),
            Err(error) => Err(StoreError::new(format!(
                "cannot open the PostgreSQL store: {error}"
            ))),
        }
    }

    async fn open(self) -> Result<Pool, Box<dyn Error + Send + Sync>> {
        let Settings { hosts, tls, schema } = Settings::parse(&self.connection_string)?;
        let connector = Connector {
            hosts,
            tls: tokio::task::spawn_blocking(move || tls.connector()).await??,
            password: self.password,
        };
        let mut first = connector.connect().await?;
        let tables = prepare_tables(&first.client, self.schema.or(schema));
        let tables = first.socket.drive(timeout(OPEN_TIMEOUT, tables)).await;
        let schema = tables
            .map_err(|_| NO_ANSWER)?
            .map_err(|error| describe(&error))??;
        Ok(Pool::new(connector, first, &schema, self.statement_timeout))
    }
}

/// Shows nothing of the connection string.
impl fmt::Debug for PostgresStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStoreBuilder")
            .field("schema", &self.schema)
            .field("statement_timeout", &self.statement_timeout)
            .finish_non_exhaustive()
    }
}

/// Returns the quoted name of the tables' schema, or why the store cannot use this database.
/// Tables that exist are left alone, so a role without the right to create can use them.
async fn prepare_tables(
    client: &Client,
    schema: Option<String>,
) -> Result<Result<String, StoreError>, tokio_postgres::Error> {
    client.batch_execute(sql::BEGIN_OPENING).await?;
    let survey = client
        .query_typed_one(sql::SURVEY, &[(&schema, Type::TEXT)])
        .await?;
    let encoding: &str = survey.try_get(0)?;
    let has_schema: bool = survey.try_get(2)?;
    let has_tables: bool = survey.try_get(3)?;
    if !["UTF8", "SQL_ASCII"].contains(&encoding) {
        return Ok(Err(StoreError::new(format!(
            "the database's encoding is {encoding}, which cannot hold every result; use UTF8"
        ))));
    }
    let Some(schema): Option<String> = survey.try_get(1)? else {
        return Ok(Err(StoreError::new(
            "this role can use no schema of its `search_path`; name one with `schema=NAME`",
        )));
    };
    let search_path = format!("SET LOCAL search_path = {schema}, pg_temp");
    client.batch_execute(&search_path).await?;
    if !has_schema {
        let creation = format!("CREATE SCHEMA {schema}");
        client.batch_execute(&creation).await?;
    }
    if !has_tables {
        create_private_tables(client).await?;
    }
    let version = client.query_typed_one(sql::FORMAT, &[]).await?.try_get(0)?;
    client.batch_execute("COMMIT").await?;
    Ok(check_format(version).map(|()| schema))
}

async fn create_private_tables(client: &Client) -> Result<(), tokio_postgres::Error> {
    client.batch_execute(sql::CREATE).await?;
    let grantees = client.query_typed_one(sql::GRANTEES, &[]).await?;
    if let Some(roles) = grantees.try_get::<_, Option<&str>>(0)? {
        let revocation = format!("REVOKE ALL ON tooldef_format, tooldef_records FROM {roles}");
        client.batch_execute(&revocation).await?;
    }
    Ok(())
}
