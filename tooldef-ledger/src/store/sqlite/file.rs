//! Opens the database file, and notices when it is no longer the one at its path.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use futures_util::FutureExt;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, params_from_iter};

use crate::store::sql::{Dialect, Row, Sql, Statement, Tables, Texts, has_wal_reset_bug};
use crate::util::{BoxError, lock, random_fraction};

/// How long opening waits for a file that is busy.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Database {
    pub(super) connection: Connection,
    path: PathBuf,
    identity: Identity,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<(Self, Tables), BoxError> {
        if path == Path::new(":memory:") {
            return Err("it is no file; use `MemoryStore`".into());
        }
        // SQLite reads an empty name or `file:…` as something other than a path.
        let path = std::path::absolute(path)?;
        create_if_missing(&path)?;
        let started = Instant::now();
        // Each try has a new connection. A file leaves WAL mode only while nobody else has it open.
        loop {
            match Self::try_to_open(&path) {
                Err(error) if is_busy(&error) && started.elapsed() < OPEN_TIMEOUT => {
                    thread::sleep(Duration::from_millis(20).mul_f64(random_fraction()));
                }
                Err(error) if is_busy(&error) && has_wal_reset_bug(rusqlite::version()) => {
                    return Err(format!(
                        "{error}. SQLite {} has the WAL-reset bug, so if the file is in WAL mode, \
                         close its other connections or link SQLite 3.51.3 or later",
                        rusqlite::version()
                    )
                    .into());
                }
                outcome => return outcome,
            }
        }
    }

    fn try_to_open(path: &Path) -> Result<(Self, Tables), BoxError> {
        let mut database = Self {
            connection: Connection::open(path)?,
            identity: identity(path)?,
            path: path.to_owned(),
        };
        // Lets a migration's commit wait for readers. Later waits are the worker's.
        database.connection.busy_timeout(Duration::from_secs(1))?;
        // The transaction takes the write lock only if it has to create or migrate the tables.
        database.run("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; BEGIN")?;
        let tables = Tables::open(&mut database, Dialect::Sqlite, None).now_or_never();
        let tables = tables.ok_or("SQLite's calls never yield")??;
        database.run("COMMIT")?;
        database.connection.busy_timeout(Duration::ZERO)?;
        if has_wal_reset_bug(rusqlite::version()) {
            database.select("PRAGMA journal_mode = DELETE")?;
        } else {
            database.select("PRAGMA journal_mode = WAL")?;
        }
        Ok((database, tables))
    }

    /// SQLite goes on writing to a file that was deleted, where no other process sees the claims.
    pub(super) fn check_in_place(&self) -> Result<(), String> {
        match identity(&self.path) {
            Ok(found) if found == self.identity => Ok(()),
            Ok(_) => Err(format!("{} was replaced while open", self.path.display())),
            Err(error) => Err(format!("{} is gone: {error}", self.path.display())),
        }
    }

    pub(super) fn run(&self, sql: &str) -> Result<(), BoxError> {
        Ok(self.connection.execute_batch(sql)?)
    }

    pub(super) fn write(&self, statement: Statement<'_>) -> Result<(), BoxError> {
        if statement.parameters.is_empty() {
            return self.run(&statement.sql);
        }
        let parameters = params_from_iter(statement.parameters);
        self.connection.execute(&statement.sql, parameters)?;
        Ok(())
    }

    pub(super) fn select(&self, sql: &str) -> Result<Vec<Row>, BoxError> {
        let mut statement = self.connection.prepare(sql)?;
        let mut found = statement.query([])?;
        let mut rows = Vec::new();
        while let Some(found) = found.next()? {
            let mut row = Row::new();
            for column in 0..found.as_ref().column_count() {
                row.push(match found.get_ref(column)? {
                    ValueRef::Integer(number) => Some(number.to_string()),
                    _ => found.get(column)?,
                });
            }
            rows.push(row);
        }
        Ok(rows)
    }
}

impl Sql for Database {
    const TEXTS: Texts = Texts::Bound;

    async fn query(&mut self, sql: &str) -> Result<Vec<Row>, BoxError> {
        self.select(sql)
    }

    async fn execute(&mut self, statement: Statement<'_>) -> Result<(), BoxError> {
        self.write(statement)
    }
}

pub(super) fn is_busy(error: &BoxError) -> bool {
    let error = error.downcast_ref::<rusqlite::Error>();
    matches!(
        error.and_then(rusqlite::Error::sqlite_error_code),
        Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed)
    )
}

/// SQLite would let everybody read a new file. It gives the journals the file's own permissions.
fn create_if_missing(path: &Path) -> io::Result<()> {
    // Closing a file drops all the locks that this process has on it. So no other store may open
    // the file before it is closed here, and a file that exists is never opened here.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = lock(&CREATING);
    if !path.exists() {
        let mut options = fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.append(true).create(true).open(path)?;
    }
    Ok(())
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
