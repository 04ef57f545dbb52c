//! Opens the database file, and notices when it is no longer the one at its path.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior};

use super::sql;
use crate::store::StoreError;
use crate::store::table::check_format;

/// How long opening waits for a file that is busy.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);

/// SQLite's own waits grow to 100 ms, in which a busier process takes the lock again and again.
pub(super) const BUSY_PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Database {
    pub(super) connection: Connection,
    path: PathBuf,
    identity: Identity,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self, StoreError> {
        if path == Path::new(":memory:") {
            return Err(StoreError::new("it is no file; use `MemoryStore`"));
        }
        // SQLite reads an empty name or `file:…` as something other than a path.
        let path = std::path::absolute(path).map_err(StoreError::new)?;
        let mut connection = Connection::open(&path).map_err(StoreError::new)?;
        retry_while_busy(|| connection.busy_timeout(Duration::ZERO))?;
        retry_while_busy(|| {
            connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        })?;
        check_format(retry_while_busy(|| format_version(&mut connection))?)?;
        retry_while_busy(|| connection.pragma_update(None, "journal_mode", "WAL"))?;
        Ok(Self {
            connection,
            identity: identity(&path).map_err(StoreError::new)?,
            path,
        })
    }

    /// SQLite goes on writing to a file that was deleted, where no other process sees the claims.
    pub(super) fn check_in_place(&self) -> Result<(), String> {
        match identity(&self.path) {
            Ok(found) if found == self.identity => Ok(()),
            Ok(_) => Err(format!("{} was replaced while open", self.path.display())),
            Err(error) => Err(format!("{} is gone: {error}", self.path.display())),
        }
    }
}

/// Creates the tables if there are none. Only then does it need the write lock.
fn format_version(connection: &mut Connection) -> rusqlite::Result<Option<i64>> {
    if !has_tables(connection)? {
        let creation = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if !has_tables(&creation)? {
            creation.execute_batch(sql::CREATE)?;
        }
        creation.commit()?;
    }
    let newest = "SELECT version FROM tooldef_format ORDER BY version DESC";
    connection
        .query_row(newest, [], |row| row.get(0))
        .optional()
}

/// `Connection::table_exists` would answer from a copy of the schema that may be out of date.
fn has_tables(connection: &Connection) -> rusqlite::Result<bool> {
    let format = "SELECT 1 FROM sqlite_schema WHERE name = 'tooldef_format'";
    connection.prepare(format)?.exists([])
}

fn retry_while_busy<T>(mut step: impl FnMut() -> rusqlite::Result<T>) -> Result<T, StoreError> {
    let started = Instant::now();
    loop {
        match step() {
            Err(error) if is_busy(&error) && started.elapsed() < OPEN_TIMEOUT => {
                thread::sleep(BUSY_PAUSE);
            }
            outcome => return outcome.map_err(|error| StoreError::new(error.to_string())),
        }
    }
}

pub(super) fn is_busy(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed)
    )
}

/// A file's device and inode.
type Identity = (u64, u64);

#[cfg(unix)]
fn identity(path: &Path) -> io::Result<Identity> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Windows does not let a file be replaced while SQLite has it open.
#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<Identity> {
    fs::metadata(path).map(|_| (0, 0))
}
