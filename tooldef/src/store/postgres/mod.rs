mod batch;
mod builder;
mod connection;
mod fault;
mod options;
mod pool;
mod settings;
mod sql;
mod tls;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::table::{ROWS_PER_SWEEP, SweepSchedule, row_limit, time_left, to_micros};
use super::{Record, Store, StoreError, StoreFuture};
use batch::Batcher;
pub use builder::PostgresStoreBuilder;
use fault::{Fault, describe};
use pool::{Attempt, Parameters, Pool, Priority};

/// How often an insert may find that the row in its way has gone before it could be read.
const MAX_ROUNDS: u32 = 100;

const SWEEP_TIMEOUT: Duration = Duration::from_secs(10);

/// More than any server takes.
const MAX_POOL_SIZE: usize = 10_000;

/// A store in PostgreSQL, which a fleet of hosts can share.
///
/// Leases are judged by the server's clock. Connections are pooled, and made again when they break
/// or go silent. They keep no session state, so a transaction pooler can stand in between.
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
    pool: Arc<Pool>,
    inserts: Batcher,
    renewals: Batcher,
    finishes: Batcher,
    sweeps: SweepSchedule,
}

impl PostgresStore {
    /// Connects to a `postgres://` URL, or by libpq's `key=value` pairs. If the `search_path` has
    /// no tables of the store's, it creates them in the first schema, for this role alone.
    /// `schema=NAME` chooses another schema.
    ///
    /// Without `sslmode`, a server on another machine must use TLS and prove its name, by the
    /// system's roots or those in `sslrootcert=FILE`. The modes `disable`, `prefer`, `require`,
    /// `verify-ca` and `verify-full` mean what they do to libpq, so `prefer` and `require` verify
    /// nothing unless `sslrootcert` is given.
    ///
    /// # Errors
    ///
    /// The string is not valid, the server cannot be reached or trusted, or its tables are of a
    /// newer format. No error holds the password.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        Self::builder(url).connect().await
    }

    /// Like [`connect`](Self::connect), with a choice of the schema, of where the password comes
    /// from, and of the time that a statement gets.
    pub fn builder(url: &str) -> PostgresStoreBuilder {
        PostgresStoreBuilder::new(url)
    }

    /// Sets how many connections may be open at once: 10 by default, from 1 to 10,000.
    #[must_use]
    pub fn with_pool_size(mut self, connections: usize) -> Self {
        self.pool = Arc::new(self.pool.resized(connections.clamp(1, MAX_POOL_SIZE)));
        self
    }

    fn new(pool: Pool) -> Self {
        Self {
            pool: Arc::new(pool),
            inserts: Batcher::new(sql::insert, Priority::Low),
            renewals: Batcher::new(sql::renew, Priority::High),
            finishes: Batcher::new(sql::finish, Priority::High),
            sweeps: SweepSchedule::default(),
        }
    }

    /// `ON CONFLICT` sees rows that the statement's snapshot does not, so the row in the way is
    /// read by a second statement. By then it may have been deleted, or have expired.
    async fn add(&self, new: &Record) -> Result<Option<Record>, StoreError> {
        let key: Parameters = &[(&new.key, Type::TEXT)];
        let mut attempt = Attempt::First;
        for _ in 0..MAX_ROUNDS {
            match self.inserts.write(&self.pool, attempt, new).await {
                Ok(true) => return Ok(None),
                Ok(false) => {}
                Err(Fault::Lost(_)) if attempt == Attempt::First => {
                    attempt = Attempt::Last;
                    continue;
                }
                Err(fault) => return Err(fault.into()),
            }
            let may_have_landed = attempt == Attempt::Last;
            match self.read(sql::GET, key).await?.pop() {
                Some(found) if may_have_landed && found.owner == new.owner => return Ok(None),
                Some(found) if !is_expired(&found) => return Ok(Some(found)),
                Some(_) => {
                    self.run(sql::REMOVE_EXPIRED, key).await?;
                }
                None => {}
            }
        }
        Err(StoreError::new("the key's record kept changing"))
    }

    /// Sweeps in a task of its own, so that no call waits for it.
    fn sweep(&self) {
        let pool = self.pool.clone();
        tokio::spawn(async move {
            let limit: Parameters = &[(&ROWS_PER_SWEEP, Type::INT8)];
            let sweep = pool.run(Priority::Low, Attempt::Last, sql::SWEEP, limit);
            let cause = match tokio::time::timeout(SWEEP_TIMEOUT, sweep).await {
                Ok(Ok(_)) => return,
                Ok(Err(fault)) => StoreError::from(fault).to_string(),
                Err(elapsed) => elapsed.to_string(),
            };
            tracing::warn!(target: "tooldef", cause, "expired records were not deleted");
        });
    }

    /// Runs a statement that is safe to repeat.
    async fn run(&self, sql: &str, values: Parameters<'_>) -> Result<Vec<Row>, StoreError> {
        retrying(|attempt| self.pool.run(Priority::Low, attempt, sql, values)).await
    }

    async fn read(&self, sql: &str, values: Parameters<'_>) -> Result<Vec<Record>, StoreError> {
        let rows = self.run(sql, values).await?;
        let records: Result<_, _> = rows.iter().map(read_record).collect();
        records.map_err(|error| StoreError::new(describe(&error)))
    }

    /// Runs a statement that takes a row from its owner. If a second attempt finds no row, the
    /// first may have taken it or somebody else may have, so that is an error and not `false`.
    async fn take(
        &self,
        priority: Priority,
        sql: &str,
        values: Parameters<'_>,
    ) -> Result<bool, StoreError> {
        let send = |attempt| self.pool.run(priority, attempt, sql, values);
        match send(Attempt::First).await {
            Err(Fault::Lost(cause)) => {
                if send(Attempt::Last).await?.is_empty() {
                    Err(StoreError::new(cause))
                } else {
                    Ok(true)
                }
            }
            rows => Ok(!rows?.is_empty()),
        }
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
            let found = self.read(sql::GET, &[(&key, Type::TEXT)]).await?.pop();
            Ok(found.filter(|record| !is_expired(record)))
        })
    }

    fn renew<'a>(&'a self, key: &'a str, owner: &'a str, lease: Duration) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let mut row = Record::new(key, owner);
            row.time_left = lease;
            retrying(|attempt| self.renewals.write(&self.pool, attempt, &row)).await
        })
    }

    fn finish<'a>(
        &'a self,
        key: &'a str,
        owner: &'a str,
        result: &'a str,
        keep: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let mut row = Record::new(key, owner);
            row.result = Some(result.to_owned());
            row.time_left = keep;
            retrying(|attempt| self.finishes.write(&self.pool, attempt, &row)).await
        })
    }

    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let values: Parameters = &[(&key, Type::TEXT), (&owner, Type::TEXT)];
            self.take(Priority::High, sql::REMOVE, values).await
        })
    }

    fn take_over<'a>(
        &'a self,
        key: &'a str,
        previous: &'a str,
        owner: &'a str,
        lease: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let values: Parameters = &[
                (&key, Type::TEXT),
                (&previous, Type::TEXT),
                (&owner, Type::TEXT),
                (&to_micros(lease), Type::INT8),
            ];
            self.take(Priority::Low, sql::TAKE_OVER, values).await
        })
    }

    fn unknown<'a>(&'a self, after: &'a str, limit: usize) -> StoreFuture<'a, Vec<Record>> {
        Box::pin(async move {
            let values: Parameters = &[(&after, Type::TEXT), (&row_limit(limit), Type::INT8)];
            self.read(sql::UNKNOWN, values).await
        })
    }
}

/// Shows nothing of the connection string.
impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore")
            .field("pool_size", &self.pool.size)
            .finish_non_exhaustive()
    }
}

/// Sends a statement once more if its connection is lost.
async fn retrying<T, F>(send: impl Fn(Attempt) -> F) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, Fault>>,
{
    match send(Attempt::First).await {
        Err(Fault::Lost(_)) => Ok(send(Attempt::Last).await?),
        outcome => Ok(outcome?),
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
