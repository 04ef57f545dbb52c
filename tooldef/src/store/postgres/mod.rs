mod pool;
mod sql;
mod tls;
mod url;

use std::fmt;
use std::time::Duration;

use tokio_postgres::Row;

use super::table::{ROWS_PER_SWEEP, SweepSchedule, row_limit, time_left, to_micros};
use super::{Record, Store, StoreError, StoreFuture};
use pool::{Connections, Fault, Parameters, describe, retrying};

/// How often an insert may find that the row in its way has gone before it could be read.
const MAX_ROUNDS: u32 = 100;

const SWEEP_TIMEOUT: Duration = Duration::from_secs(10);

/// More than any server takes, and few enough for the pool to reserve room for.
const MAX_POOL_SIZE: usize = 10_000;

/// A store in PostgreSQL, which a fleet of hosts can share.
///
/// Leases are judged by the server's clock. Connections are pooled, and made again when the
/// server comes back. The tables are in the first schema of the connection's `search_path`.
///
/// ```no_run
/// use std::sync::Arc;
/// use tooldef::store::PostgresStore;
/// use tooldef::{Dispatcher, Registry};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let store = PostgresStore::connect("postgres://app@db.example/app?sslrootcert=ca.pem").await?;
/// let dispatcher = Dispatcher::builder(Registry::<()>::new()).store(Arc::new(store)).build()?;
/// # Ok(())
/// # }
/// ```
pub struct PostgresStore {
    connections: Connections,
    sweeps: SweepSchedule,
}

impl PostgresStore {
    /// Connects to a `postgres://` URL, and creates the tables if they are missing.
    ///
    /// Without `sslmode`, a server on another machine must use TLS and prove its name, by the
    /// system's roots or those in `sslrootcert=FILE`. The modes `disable`, `prefer`, `require`,
    /// `verify-ca` and `verify-full` mean what they do to libpq, so `prefer` and `require` verify
    /// nothing unless `sslrootcert` is given.
    ///
    /// # Errors
    ///
    /// The URL is not valid, the server cannot be reached or believed, or its tables are of a
    /// newer format. No error holds the password.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let connections = Connections::open(url).await.map_err(|error| {
            StoreError::new(format!("cannot open the PostgreSQL store: {error}"))
        })?;
        Ok(Self {
            connections,
            sweeps: SweepSchedule::default(),
        })
    }

    /// Sets how many connections may be open at once: 10 by default, from 1 to 10,000.
    #[must_use]
    pub fn with_pool_size(self, connections: usize) -> Self {
        self.connections
            .0
            .resize(connections.clamp(1, MAX_POOL_SIZE));
        self
    }

    /// `ON CONFLICT` sees rows that the statement's snapshot does not, so the row in the way is
    /// read by a second statement. By then it may have been deleted, or have expired.
    async fn add(&self, new: &Record) -> Result<Option<Record>, StoreError> {
        let key = &new.key;
        let lease = to_micros(new.time_left);
        let row: Parameters = &[
            key,
            &new.owner,
            &new.fingerprint,
            &new.call,
            &new.result,
            &lease,
        ];
        let mut may_have_landed = false;
        for _ in 0..MAX_ROUNDS {
            match self.connections.change(sql::INSERT, row).await {
                Ok(true) => return Ok(None),
                Ok(false) => {}
                Err(Fault::Lost(_)) if !may_have_landed => may_have_landed = true,
                Err(fault) => return Err(fault.into()),
            }
            match self.read(sql::GET, &[key]).await?.pop() {
                Some(found) if may_have_landed && found.owner == new.owner => return Ok(None),
                Some(found) if !is_expired(&found) => return Ok(Some(found)),
                Some(_) => {
                    self.write(sql::REMOVE_EXPIRED, &[key]).await?;
                }
                None => {}
            }
        }
        Err(StoreError::new("the key's record kept changing"))
    }

    /// In a task of its own, so that no call waits for it.
    fn sweep(&self) {
        let connections = self.connections.clone();
        tokio::spawn(async move {
            let sweep = connections.change(sql::SWEEP, &[&ROWS_PER_SWEEP]);
            let cause = match tokio::time::timeout(SWEEP_TIMEOUT, sweep).await {
                Ok(Ok(_)) => return,
                Ok(Err(fault)) => StoreError::from(fault).to_string(),
                Err(elapsed) => elapsed.to_string(),
            };
            tracing::warn!(target: "tooldef", cause, "expired records were not deleted");
        });
    }

    async fn read(&self, sql: &str, values: Parameters<'_>) -> Result<Vec<Record>, StoreError> {
        let rows = retrying(|| self.connections.query(sql, values)).await?;
        let records: Result<_, _> = rows.iter().map(read_record).collect();
        records.map_err(|error| describe(&error))
    }

    async fn write(&self, sql: &str, values: Parameters<'_>) -> Result<bool, StoreError> {
        retrying(|| self.connections.change(sql, values)).await
    }

    /// For a statement whose second run would deny what its first one did.
    async fn write_once(&self, sql: &str, values: Parameters<'_>) -> Result<bool, StoreError> {
        Ok(self.connections.change(sql, values).await?)
    }
}

impl Store for PostgresStore {
    fn insert<'a>(&'a self, record: &'a Record) -> StoreFuture<'a, Option<Record>> {
        Box::pin(async move {
            let found = self.add(record).await?;
            if found.is_none() && self.sweeps.is_due() {
                self.sweep();
            }
            Ok(found)
        })
    }

    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        Box::pin(async move {
            let found = self.read(sql::GET, &[&key]).await?.pop();
            Ok(found.filter(|record| !is_expired(record)))
        })
    }

    fn renew<'a>(&'a self, key: &'a str, owner: &'a str, lease: Duration) -> StoreFuture<'a, bool> {
        let lease = to_micros(lease);
        Box::pin(async move { self.write(sql::RENEW, &[&key, &owner, &lease]).await })
    }

    fn finish<'a>(
        &'a self,
        key: &'a str,
        owner: &'a str,
        result: &'a str,
        keep: Duration,
    ) -> StoreFuture<'a, bool> {
        let keep = to_micros(keep);
        Box::pin(async move {
            self.write(sql::FINISH, &[&key, &owner, &result, &keep])
                .await
        })
    }

    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(async move { self.write_once(sql::REMOVE, &[&key, &owner]).await })
    }

    fn take_over<'a>(
        &'a self,
        key: &'a str,
        previous: &'a str,
        owner: &'a str,
        lease: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let values: Parameters = &[&key, &previous, &owner, &to_micros(lease)];
            self.write_once(sql::TAKE_OVER, values).await
        })
    }

    fn unknown<'a>(&'a self, after: &'a str, limit: usize) -> StoreFuture<'a, Vec<Record>> {
        Box::pin(async move { self.read(sql::UNKNOWN, &[&after, &row_limit(limit)]).await })
    }
}

/// Shows nothing of the URL.
impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pool = self.connections.0.status();
        f.debug_struct("PostgresStore")
            .field("connections", &pool.size)
            .field("pool_size", &pool.max_size)
            .finish_non_exhaustive()
    }
}

fn is_expired(record: &Record) -> bool {
    record.result.is_some() && record.time_left.is_zero()
}

fn read_record(row: &Row) -> Result<Record, tokio_postgres::Error> {
    let mut record = Record::default();
    record.key = row.try_get(0)?;
    record.owner = row.try_get(1)?;
    record.fingerprint = row.try_get(2)?;
    record.call = row.try_get(3)?;
    record.result = row.try_get(4)?;
    record.time_left = time_left(row.try_get(5)?);
    Ok(record)
}
