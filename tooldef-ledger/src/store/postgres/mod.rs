mod builder;
mod connection;
mod options;
mod pool;
mod settings;
mod tls;

use std::fmt;
use std::sync::Arc;

use super::sql::{Attempt, Priority};
use super::{Listing, Rows, Store, StoreError, StoreFuture, Update};
pub use builder::PostgresStoreBuilder;
use pool::Pool;

/// A store in PostgreSQL, which a fleet of hosts can share.
///
/// Leases are judged by the server's clock. Connections are pooled, and keep no session state, so
/// a transaction pooler can stand in between. Updates that come together share one transaction.
///
/// What fails is tried once more. A connection that breaks, or is silent for 1 s at the start of a
/// transaction, is replaced along with the idle ones. Results, renewals and releases go before
/// claims, and a fifth of the connections is kept for them.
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
}

impl PostgresStore {
    /// Connects to a `postgres://` URL, or by libpq's `key=value` pairs. If the `search_path` has
    /// no tables of the store's, it creates them in the first schema, for this role alone.
    /// `schema=NAME` chooses another schema. Tables of an older format are migrated.
    ///
    /// # TLS
    ///
    /// Without `sslmode`, a server on another machine must use TLS and prove its name, by the
    /// system's roots or those in `sslrootcert=FILE`. The modes `disable`, `prefer`, `require`,
    /// `verify-ca` and `verify-full` mean what they do to libpq, so `prefer` and `require` verify
    /// nothing unless `sslrootcert` is given. `sslcert` and `sslkey` give a client certificate and
    /// its unencrypted key. These cases differ from libpq:
    ///
    /// - A name must be among the certificate's subject alternative names.
    /// - The issuer of an X.509 version 1 certificate cannot be checked.
    /// - A server's own certificate in `sslrootcert` is trusted whatever its dates.
    /// - `prefer` goes on without TLS if the handshake fails, but not if the certificate fails the
    ///   check against `sslrootcert`. `allow` is refused.
    ///
    /// # Options
    ///
    /// An option in a URL's query replaces the same part of the URL. `PG*` variables and `.pgpass`
    /// are not read. An option that is not listed here or above is refused.
    ///
    /// - Used: `host`, `hostaddr`, `port`, `user`, `password`, `dbname`, `options`,
    ///   `application_name`, `fallback_application_name`, `connect_timeout` (5 s, or 2 s for each
    ///   of several hosts), `tcp_user_timeout`, `keepalives`, `keepalives_idle`,
    ///   `keepalives_interval`, `keepalives_count`, `target_session_attrs`, `load_balance_hosts`,
    ///   `channel_binding`, `sslnegotiation`, `sslsni` and `ssl=true`.
    /// - Passed over, since the store uses UTF-8, TLS 1.2 or later, and no Kerberos: `gssencmode`
    ///   unless it is `require`, `ssl_min_protocol_version` up to `TLSv1.2`, `client_encoding`,
    ///   `sslcompression`, `krbsrvname` and `gsslib`.
    /// - Passed over, since hosts add them for other clients: `pgbouncer`, `connection_limit`,
    ///   `pool_timeout`, `statement_cache_size`, `supa`, `workaround` and `uselibpqcompat`.
    ///
    /// # Errors
    ///
    /// The string is not valid, the server cannot be reached or trusted, or its tables are of a
    /// newer format, or of an older one that this role may not migrate. No error holds the password.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        Self::builder(url).connect().await
    }

    /// Like [`connect`](Self::connect), with a choice of the schema, of where the password comes
    /// from, of the pool's size, and of the time that a statement gets.
    pub fn builder(url: &str) -> PostgresStoreBuilder {
        PostgresStoreBuilder::new(url)
    }

    async fn select(&self, sql: String) -> Result<Rows, StoreError> {
        let _slot = self.pool.queue.slot(Priority::Low).await;
        let answer = match self.pool.query(Attempt::First, &sql).await {
            Ok(answer) => answer,
            Err(_) => self.pool.query(Attempt::Last, &sql).await?,
        };
        self.pool.tables.rows(answer).map_err(StoreError::new)
    }

    /// Sweeps in a task of its own, so that no call waits for it.
    fn sweep(&self) {
        let pool = self.pool.clone();
        tokio::spawn(async move {
            let _slot = pool.queue.slot(Priority::Low).await;
            if let Err(cause) = pool.query(Attempt::Last, &pool.tables.sweep()).await {
                tracing::warn!(target: "tooldef", %cause, "expired records were not deleted");
            }
        });
    }
}

impl Store for PostgresStore {
    fn read<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, Rows> {
        Box::pin(self.select(self.pool.tables.read(keys)))
    }

    fn update(&self, update: Update) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            self.pool.queue.update(&update, &*self.pool).await?;
            if self.pool.tables.is_sweep_due() {
                self.sweep();
            }
            Ok(())
        })
    }

    fn list<'a>(&'a self, listing: Listing<'a>, limit: usize) -> StoreFuture<'a, Rows> {
        Box::pin(self.select(self.pool.tables.list(listing, limit)))
    }

    fn has_version_1_records(&self) -> bool {
        self.pool.tables.has_version_1_records
    }
}

/// Shows nothing of the connection string.
impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").finish_non_exhaustive()
    }
}
