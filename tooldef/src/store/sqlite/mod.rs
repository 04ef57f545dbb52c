mod file;
mod sql;
mod statements;
mod worker;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{OptionalExtension, Params, Row, params};

use super::table::{ROWS_PER_SWEEP, SweepSchedule, row_limit, time_left, to_micros};
use super::{Record, Store, StoreError, StoreFuture};
use statements::Statements;
use worker::{Access, Worker};

/// A store in an SQLite file, which any number of processes on one host can share.
///
/// A change is on disk before it is reported. The work is done on a thread of the store's own,
/// which waits for a busy file for as long as the caller does. Leases are judged by the host's
/// clock. The file must be on a local disk: SQLite's write-ahead log does not work over a network.
///
/// ```no_run
/// use std::sync::Arc;
/// use tooldef::store::SqliteStore;
/// use tooldef::{Dispatcher, Registry};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let store = SqliteStore::open("keys.db").await?;
/// let dispatcher = Dispatcher::builder(Registry::<()>::new()).store(Arc::new(store)).build()?;
/// # Ok(())
/// # }
/// ```
pub struct SqliteStore {
    worker: Worker,
    sweeps: SweepSchedule,
    path: PathBuf,
}

impl SqliteStore {
    /// Opens the database at `path`. The file and its tables are created if they are missing.
    ///
    /// # Errors
    ///
    /// The file cannot be opened, is no database, has tables of a newer format, or stays locked
    /// for 30 s.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let path = path.as_ref().to_owned();
        let worker = Worker::start(path.clone()).await.map_err(|error| {
            StoreError::new(format!("cannot open the SQLite store {path:?}: {error}"))
        })?;
        Ok(Self {
            worker,
            sweeps: SweepSchedule::default(),
            path,
        })
    }
}

impl Store for SqliteStore {
    fn insert<'a>(&'a self, record: &'a Record) -> StoreFuture<'a, Option<Record>> {
        let new = record.clone();
        let sweep = self.sweeps.is_due();
        self.worker.ask(Access::Claim, move |db, now| {
            if sweep {
                changes(db, sql::SWEEP, (now, ROWS_PER_SWEEP))?;
            }
            let lease = to_micros(new.time_left);
            let row = params![
                now,
                new.key,
                new.owner,
                new.fingerprint,
                new.call,
                new.result,
                lease
            ];
            if changes(db, sql::INSERT, row)? {
                Ok(None)
            } else {
                find(db, now, &new.key).map(Some)
            }
        })
    }

    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        let key = key.to_owned();
        self.worker
            .ask(Access::Read, move |db, now| find(db, now, &key).optional())
    }

    fn renew<'a>(&'a self, key: &'a str, owner: &'a str, lease: Duration) -> StoreFuture<'a, bool> {
        let [key, owner] = [key, owner].map(str::to_owned);
        self.worker.ask(Access::Write, move |db, now| {
            changes(db, sql::RENEW, (now, &key, &owner, to_micros(lease)))
        })
    }

    fn finish<'a>(
        &'a self,
        key: &'a str,
        owner: &'a str,
        result: &'a str,
        keep: Duration,
    ) -> StoreFuture<'a, bool> {
        let [key, owner, result] = [key, owner, result].map(str::to_owned);
        let keep = to_micros(keep);
        self.worker.ask(Access::Write, move |db, now| {
            changes(db, sql::FINISH, (now, &key, &owner, &result, keep))
        })
    }

    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
        let [key, owner] = [key, owner].map(str::to_owned);
        self.worker.ask(Access::Write, move |db, now| {
            changes(db, sql::REMOVE, (now, &key, &owner))
        })
    }

    fn take_over<'a>(
        &'a self,
        key: &'a str,
        previous: &'a str,
        owner: &'a str,
        lease: Duration,
    ) -> StoreFuture<'a, bool> {
        let [key, previous, owner] = [key, previous, owner].map(str::to_owned);
        let lease = to_micros(lease);
        self.worker.ask(Access::Claim, move |db, now| {
            changes(db, sql::TAKE_OVER, (now, &key, &previous, &owner, lease))
        })
    }

    fn unknown<'a>(&'a self, after: &'a str, limit: usize) -> StoreFuture<'a, Vec<Record>> {
        let after = after.to_owned();
        self.worker.ask(Access::Read, move |db, now| {
            let page = db.prepare(sql::UNKNOWN)?;
            page.query_map((now, &after, row_limit(limit)), read_record)?
                .collect()
        })
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

fn changes(
    db: &mut Statements<'_>,
    sql: &'static str,
    parameters: impl Params,
) -> rusqlite::Result<bool> {
    Ok(db.prepare(sql)?.execute(parameters)? > 0)
}

fn find(db: &mut Statements<'_>, now: i64, key: &str) -> rusqlite::Result<Record> {
    db.prepare(sql::GET)?.query_row((now, key), read_record)
}

fn read_record(row: &Row<'_>) -> rusqlite::Result<Record> {
    let mut record = Record::default();
    record.key = row.get(0)?;
    record.owner = row.get(1)?;
    record.fingerprint = row.get(2)?;
    record.call = row.get(3)?;
    record.result = row.get(4)?;
    record.time_left = time_left(row.get(5)?);
    Ok(record)
}
