mod file;
mod worker;

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Listing, Rows, Store, StoreError, StoreFuture, Update};
use worker::{Work, Worker};

/// A store in an SQLite file, which any number of processes on one host can share.
///
/// A change is on disk before it is reported. The work is done on a thread of the store's own,
/// which waits for a busy file for as long as the caller does. Leases are judged by the host's
/// clock. The file must be on a local disk. If it is deleted, moved or replaced while open, every
/// call fails until it is back.
///
/// The file is put in WAL mode. An SQLite that has the WAL-reset bug, which can lose a commit, uses
/// a rollback journal instead. The bug is mended from 3.51.3 on, and in 3.50.7 and 3.44.6.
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
    path: PathBuf,
}

impl SqliteStore {
    /// Opens the database at `path`. The file and its tables are created if they are missing, and
    /// on Unix only its owner can read a new file. Tables of an older format are migrated.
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
        Ok(Self { worker, path })
    }
}

impl Store for SqliteStore {
    fn read<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, Rows> {
        Box::pin(self.worker.ask(Work::Select(self.worker.tables.read(keys))))
    }

    fn update(&self, update: Update) -> StoreFuture<'_, ()> {
        Box::pin(async { self.worker.ask(Work::Update(update)).await.map(drop) })
    }

    fn list<'a>(&'a self, listing: Listing<'a>, limit: usize) -> StoreFuture<'a, Rows> {
        let sql = self.worker.tables.list(listing, limit);
        Box::pin(self.worker.ask(Work::Select(sql)))
    }

    fn has_version_1_records(&self) -> bool {
        self.worker.tables.has_version_1_records
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}
