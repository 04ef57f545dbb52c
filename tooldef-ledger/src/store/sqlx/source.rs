//! The transactions of an [`SqlxStore`](super::SqlxStore): its own, and those that it lends.

use std::any::Any;
use std::sync::Arc;

use sqlx::{Database, Pool};

use super::dialect;
use super::open::{Driver, Open, is_retryable};
use crate::store::sql::{
    Attempt, BEGIN_OPENING, Batch, Dialect, Priority, Queue, STATEMENT_TIMEOUT, Slot, Sql, Tables,
    Transact, begin_postgres, has_wal_reset_bug, one_row,
};
use crate::store::{Rows, StoreError, StoreFuture, Transaction};
use crate::util::BoxError;

/// Without it, PostgreSQL notices that a connection is closed only when its query ends.
const CHECK_CONNECTION: &str = "; SET LOCAL client_connection_check_interval = 250";

/// Without it, a host that vanishes could keep a cap's account locked for hours.
const LIMIT_IDLING: &str = "; SET LOCAL idle_in_transaction_session_timeout = 60000";

pub(super) struct Source<DB: Database> {
    pool: Pool<DB>,
    pub(super) tables: Tables,
    pub(super) queue: Queue,
    settings: Settings,
}

/// What the pool's own settings ask of our transactions.
struct Settings {
    begin_own: String,
    after_own: Option<String>,
    begin_lent: String,
    /// Whether a lent transaction reads from a snapshot that is older than its locks.
    has_snapshots: bool,
}

impl<DB: Driver> Source<DB> {
    pub(super) async fn open(pool: Pool<DB>) -> Result<Self, BoxError> {
        let dialect = dialect::<DB>().ok_or("only PostgreSQL and SQLite are supported")?;
        let mut db = Open::acquire(&pool, None).await?;
        let (settings, begin, slots) = match dialect {
            Dialect::Postgres => (
                Settings::of_postgres(&mut db).await?,
                BEGIN_OPENING,
                pool.options().get_max_connections().clamp(1, 10_000),
            ),
            // Writers wait here in turn, and not in SQLite's sleeps with a connection each.
            Dialect::Sqlite => (Settings::of_sqlite(&mut db).await?, "BEGIN IMMEDIATE", 1),
        };
        db.begin(begin).await?;
        let tables = Tables::open(&mut db, dialect, None).await?;
        db.commit(Vec::new()).await?;
        Ok(Self {
            pool,
            tables,
            queue: Queue::new(slots as usize),
            settings,
        })
    }

    pub(super) async fn select(&self, sql: String) -> Result<Rows, StoreError> {
        let select = async {
            // SQLite's one slot is for writers.
            let slot = match self.tables.dialect {
                Dialect::Postgres => Some(self.queue.slot(Priority::Low).await),
                Dialect::Sqlite => None,
            };
            let mut db = Open::acquire(&self.pool, slot).await?;
            self.tables.rows(db.query(&sql).await?)
        };
        select.await.map_err(StoreError::new)
    }

    /// Sweeps in a task of its own, so that no call waits for it.
    pub(super) fn sweep_if_due(self: &Arc<Self>) {
        if !self.tables.is_sweep_due() {
            return;
        }
        let source = self.clone();
        tokio::spawn(async move {
            if let Err(cause) = source.sweep().await
                && !source.pool.is_closed()
            {
                tracing::warn!(target: "tooldef", %cause, "expired records were not deleted");
            }
        });
    }

    async fn sweep(&self) -> Result<(), BoxError> {
        let db = self.begin_own(self.queue.slot(Priority::Low).await).await?;
        self.commit_own(db, vec![self.tables.sweep()]).await
    }

    async fn begin_own(&self, slot: Slot) -> Result<Open<DB>, BoxError> {
        let mut db = Open::acquire(&self.pool, Some(slot)).await?;
        db.begin(&self.settings.begin_own).await?;
        Ok(db)
    }

    async fn commit_own(&self, mut db: Open<DB>, statements: Vec<String>) -> Result<(), BoxError> {
        db.commit(statements).await?;
        if let Some(sql) = &self.settings.after_own {
            db.query(sql).await?;
        }
        Ok(())
    }

    fn writes(&self, rows: &Rows) -> impl Iterator<Item = String> {
        let statements = self.tables.write(rows).into_iter();
        statements.map(|statement| statement.sql)
    }

    /// The savepoint is how a commit knows that this is still the same transaction.
    ///
    /// A snapshot is taken before the wait for the locks, and misses what their last holder wrote.
    /// So the loser of a race would run its body too. The probe notices, and we begin again.
    pub(super) async fn lend(
        self: &Arc<Self>,
        keys: &[String],
    ) -> Result<(Rows, Box<dyn Transaction>), StoreError> {
        let mut sql = self.tables.lock_and_read(keys) + "; SAVEPOINT tooldef";
        if self.settings.has_snapshots && !keys.is_empty() {
            sql += &format!("; {}; ROLLBACK TO tooldef", self.tables.probe(keys));
        }
        loop {
            match self.begin_lent(&sql).await {
                Ok((rows, db)) => {
                    let source = self.clone();
                    return Ok((rows, Box::new(Lent { source, db })));
                }
                Err(error) if is_retryable(self.tables.dialect, &*error) => {}
                Err(error) => return Err(StoreError::new(error)),
            }
        }
    }

    async fn begin_lent(&self, sql: &str) -> Result<(Rows, Open<DB>), BoxError> {
        let slot = self.queue.slot(Priority::Low).await;
        let mut db = Open::acquire(&self.pool, Some(slot)).await?;
        db.begin(&self.settings.begin_lent).await?;
        Ok((self.tables.rows(db.query(sql).await?)?, db))
    }
}

impl<DB: Driver> Transact for Source<DB> {
    async fn transact(&self, _: Attempt, batch: &Batch<'_>, slot: Slot) -> Result<(), StoreError> {
        let transaction = async {
            let mut db = self.begin_own(slot).await?;
            let found = db.query(&self.tables.lock_and_read(&batch.keys)).await?;
            let mut rows = self.tables.rows(found)?;
            batch.apply(&mut rows);
            let writes = self.writes(&rows).collect();
            self.commit_own(db, writes).await
        };
        transaction.await.map_err(StoreError::new)
    }
}

struct Lent<DB: Database> {
    source: Arc<Source<DB>>,
    db: Open<DB>,
}

impl<DB: Driver> Transaction for Lent<DB> {
    fn connection(&mut self) -> &mut (dyn Any + Send) {
        self.db.connection()
    }

    fn commit(mut self: Box<Self>, rows: &Rows) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            // This fails if the tool has ended the transaction, or if a failed statement spoilt it.
            let mut statements = vec!["RELEASE tooldef".to_owned()];
            statements.extend(self.source.writes(rows));
            self.db.commit(statements).await.map_err(StoreError::new)?;
            self.source.sweep_if_due();
            Ok(())
        })
    }
}

impl Settings {
    async fn of_postgres(db: &mut impl Sql) -> Result<Self, BoxError> {
        let survey = "SELECT current_setting('default_transaction_isolation'), \
                      current_setting('idle_in_transaction_session_timeout')";
        let [isolation, idle_limit] = one_row(db, survey).await?;
        let mut begin_lent = "BEGIN".to_owned();
        if idle_limit.as_deref() == Some("0") {
            begin_lent += LIMIT_IDLING;
        }
        // Servers before version 14, and those on Windows, refuse the setting.
        if db
            .query(&format!("SELECT 1{CHECK_CONNECTION}"))
            .await
            .is_ok()
        {
            begin_lent += CHECK_CONNECTION;
        }
        Ok(Self {
            begin_own: begin_postgres(STATEMENT_TIMEOUT),
            after_own: None,
            begin_lent,
            has_snapshots: isolation.as_deref() != Some("read committed"),
        })
    }

    async fn of_sqlite(db: &mut impl Sql) -> Result<Self, BoxError> {
        let survey = "SELECT sqlite_version(), journal_mode, synchronous, encoding \
                      FROM pragma_journal_mode, pragma_synchronous, pragma_encoding";
        let answer = one_row(db, survey).await?;
        let [version, journal, synchronous, encoding] = answer.map(Option::unwrap_or_default);
        if journal == "wal" && has_wal_reset_bug(&version) {
            return Err(format!(
                "SQLite {version} has the WAL-reset bug, which can lose a commit; link SQLite \
                 3.51.3 or later, or give the pool `SqliteJournalMode::Delete`"
            )
            .into());
        }
        if encoding != "UTF-8" {
            return Err(format!("the database's encoding is {encoding}; use UTF-8").into());
        }
        let mut settings = Self {
            begin_own: "BEGIN IMMEDIATE".to_owned(),
            after_own: None,
            begin_lent: "BEGIN IMMEDIATE".to_owned(),
            has_snapshots: false,
        };
        // A claim must be on disk before its body starts, even if the pool is set to `OFF` or
        // `NORMAL`. A lent transaction can only be lost together with its effect.
        if synchronous == "0" || synchronous == "1" {
            settings.begin_own = "PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE".to_owned();
            settings.after_own = Some(format!("PRAGMA synchronous = {synchronous}"));
        }
        Ok(settings)
    }
}
