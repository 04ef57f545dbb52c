mod open;
mod source;

use std::any::TypeId;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use sqlx::Pool;

use super::sql::Dialect;
use super::{Listing, Rows, Store, StoreError, StoreFuture, Transaction, Transactions, Update};
use open::{Driver, is_retryable};
use source::Source;

/// A store in the application's own `PgPool` or `SqlitePool`, of sqlx 0.9. It can lend its
/// transactions to `#[transaction]` parameters.
///
/// It has the same tables and locks as `PostgresStore` and `SqliteStore`, and can share a database
/// with them. The application's features of sqlx choose the database and TLS. No statement is
/// prepared and no connection is kept, so a pool of one connection works, as does PgBouncer. The
/// records stand in the statements as hexadecimal digits, so guard logs of statements as you would
/// the tables.
///
/// In PostgreSQL a lent transaction has the pool's own isolation level. If it is dropped during a
/// query, its connection is closed, and from version 14 on the server then ends the query. One that
/// is idle for a minute is ended too, unless `idle_in_transaction_session_timeout` is set.
///
/// In SQLite a lent transaction holds the database's one write lock. A query cannot be interrupted,
/// so a transaction that is dropped is rolled back when its query ends.
///
/// ```no_run
/// use std::sync::Arc;
/// use tooldef::store::SqlxStore;
/// use tooldef::{Dispatcher, Registry};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let pool = sqlx::SqlitePool::connect("sqlite:shop.db").await?;
/// let store = SqlxStore::new(pool).await?;
/// let dispatcher = Dispatcher::builder(Registry::<()>::new()).store(Arc::new(store)).build()?;
/// # Ok(())
/// # }
/// ```
pub struct SqlxStore<DB: sqlx::Database>(Arc<Source<DB>>);

impl<DB: Driver> SqlxStore<DB> {
    /// Finds, creates or migrates the tables. In PostgreSQL they are looked for on the pool's
    /// `search_path`, and new ones go into its first schema, for this role alone.
    ///
    /// # Errors
    ///
    /// The database cannot be reached, is neither PostgreSQL nor SQLite, or has tables of a newer
    /// format. Or it is in WAL mode, on an SQLite that has the WAL-reset bug and can lose a commit.
    pub async fn new(pool: Pool<DB>) -> Result<Self, StoreError> {
        match Source::open(pool).await {
            Ok(source) => Ok(Self(Arc::new(source))),
            Err(error) => Err(StoreError::new(format!(
                "cannot open the {} store: {error}",
                DB::NAME
            ))),
        }
    }
}

impl<DB: Driver> Store for SqlxStore<DB> {
    fn read<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, Rows> {
        Box::pin(self.0.select(self.0.tables.read(keys)))
    }

    fn update(&self, update: Update) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            self.0.queue.update(&update, &*self.0).await?;
            self.0.sweep_if_due();
            Ok(())
        })
    }

    fn list<'a>(&'a self, listing: Listing<'a>, limit: usize) -> StoreFuture<'a, Rows> {
        Box::pin(self.0.select(self.0.tables.list(listing, limit)))
    }

    fn has_version_1_records(&self) -> bool {
        self.0.tables.has_version_1_records
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        Some(self)
    }
}

impl<DB: Driver> Transactions for SqlxStore<DB> {
    fn connection_type(&self) -> TypeId {
        TypeId::of::<DB::Connection>()
    }

    fn begin<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, (Rows, Box<dyn Transaction>)> {
        Box::pin(self.0.lend(keys))
    }

    fn is_retryable(&self, error: &(dyn Error + 'static)) -> bool {
        is_retryable(self.0.tables.dialect, error)
    }
}

impl<DB: sqlx::Database> fmt::Debug for SqlxStore<DB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlxStore")
            .field("database", &DB::NAME)
            .finish_non_exhaustive()
    }
}

fn dialect<DB: sqlx::Database>() -> Option<Dialect> {
    match DB::NAME {
        "PostgreSQL" => Some(Dialect::Postgres),
        "SQLite" => Some(Dialect::Sqlite),
        _ => None,
    }
}
