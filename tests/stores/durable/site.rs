//! An empty database for one test: a new file, or a new schema.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{PgPool, SqlitePool};
use tempfile::TempDir;
use tokio_postgres::SimpleQueryMessage;
use tooldef::store::{PostgresStore, SqliteStore, SqlxStore, Store, StoreError};

use super::server::{Server, connect};

pub struct Site {
    /// As the payments example takes it, but with `sqlx+` in front for an `SqlxStore`.
    pub address: String,
    /// The same schema, with no pooler in between.
    direct: String,
    /// Of the schema, and of the application in `pg_stat_activity`.
    pub name: String,
    pub server: Option<Server>,
    folder: TempDir,
}

pub async fn open(address: &str) -> Result<Arc<dyn Store>, StoreError> {
    if address.starts_with("sqlx+") {
        return open_sqlx(address, 5).await;
    }
    Ok(match address.strip_prefix("sqlite:") {
        Some(path) => Arc::new(SqliteStore::open(path).await?),
        None => Arc::new(PostgresStore::connect(address).await?),
    })
}

pub async fn open_sqlx(address: &str, connections: u32) -> Result<Arc<dyn Store>, StoreError> {
    Ok(if address.contains("sqlite:") {
        Arc::new(SqlxStore::new(sqlite_pool(address, connections).await).await?)
    } else {
        let pool = connect_pool(address, connections).await;
        Arc::new(SqlxStore::new(pool.map_err(StoreError::new)?).await?)
    })
}

pub async fn sqlite_pool(address: &str, connections: u32) -> SqlitePool {
    let options: SqliteConnectOptions = address.trim_start_matches("sqlx+").parse().unwrap();
    let pool = SqlitePoolOptions::new().max_connections(connections);
    pool.connect_with(options).await.unwrap()
}

pub async fn postgres_pool(address: &str, connections: u32) -> PgPool {
    connect_pool(address, connections).await.unwrap()
}

/// PgBouncer refuses `extra_float_digits`.
async fn connect_pool(address: &str, connections: u32) -> sqlx::Result<PgPool> {
    let url = format!("{}&sslmode=disable", address.trim_start_matches("sqlx+"));
    let options: PgConnectOptions = url.parse().unwrap();
    let pool = PgPoolOptions::new().max_connections(connections);
    pool.connect_with(options.extra_float_digits(None)).await
}

/// Why the store at `address` does not open.
pub async fn refusal(address: &str) -> String {
    let error = open(address).await.err();
    format!(
        "{0} {0:?}",
        error.unwrap_or_else(|| panic!("{address} opened"))
    )
}

impl Site {
    pub async fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            address: format!("sqlite:{}", folder.path().join("keys.db").display()),
            direct: String::new(),
            name: format!("test_{}", fastrand::u64(..)),
            server: None,
            folder,
        }
    }

    pub async fn postgres() -> Self {
        Self::on(Server::shared()).await
    }

    pub async fn pgbouncer() -> Self {
        let mut site = Self::postgres().await;
        site.address = format!("{}?schema={}", site.server().pgbouncer_url, site.name);
        site
    }

    pub async fn sqlx_sqlite() -> Self {
        let site = Self::sqlite().await;
        site.execute("PRAGMA journal_mode = WAL").await;
        site.through_sqlx()
    }

    pub async fn sqlx_postgres() -> Self {
        Self::postgres().await.through_sqlx()
    }

    /// PgBouncer passes on no `search_path`, so this is the default schema of a private server.
    pub async fn sqlx_pgbouncer() -> Self {
        let mut site = Self::on(Server::private()).await;
        site.direct = site.server().url.clone();
        site.address = format!("{}?application_name=shop", site.server().pgbouncer_url);
        site.through_sqlx()
    }

    pub fn through_sqlx(mut self) -> Self {
        self.address.insert_str(0, "sqlx+");
        self
    }

    pub async fn on(server: Server) -> Self {
        let mut site = Self::sqlite().await;
        let url = &server.url;
        let name = &site.name;
        site.address = format!("{url}?application_name={name}&options=-csearch_path%3D{name}");
        site.direct = site.address.clone();
        site.server = Some(server);
        site.execute(&format!("CREATE SCHEMA {name}")).await;
        site
    }

    pub fn server(&self) -> &Server {
        self.server.as_ref().unwrap()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub async fn open(&self) -> Arc<dyn Store> {
        open(&self.address).await.unwrap()
    }

    pub async fn open_sqlx(&self) -> Arc<dyn Store> {
        self.open_sqlx_with(5).await
    }

    pub async fn open_sqlx_with(&self, connections: u32) -> Arc<dyn Store> {
        open_sqlx(&self.address, connections).await.unwrap()
    }

    /// Waits for a busy file, as rusqlite does by default.
    pub fn sqlite_connection(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.file("keys.db")).unwrap()
    }

    pub async fn execute(&self, sql: &str) {
        if self.server.is_some() {
            let client = connect(&self.direct).await;
            client.batch_execute(sql).await.unwrap();
        } else {
            self.sqlite_connection().execute_batch(sql).unwrap();
        }
    }

    /// The last column of each row, which must be text.
    pub async fn column(&self, sql: &str) -> Vec<String> {
        if self.server.is_none() {
            let db = self.sqlite_connection();
            let mut query = db.prepare(sql).unwrap();
            let last = query.column_count() - 1;
            let rows = query.query_map([], |row| row.get(last)).unwrap();
            return rows.map(Result::unwrap).collect();
        }
        let messages = connect(&self.direct).await.simple_query(sql).await;
        let text = |message: SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => row.get(row.len() - 1).map(str::to_owned),
            _ => None,
        };
        messages.unwrap().into_iter().filter_map(text).collect()
    }

    pub async fn count(&self, condition: &str) -> usize {
        let keys = format!("SELECT key FROM tooldef_records WHERE {condition}");
        self.column(&keys).await.len()
    }

    /// The server crashes, or the file vanishes.
    pub fn go_away(&self) {
        match &self.server {
            Some(server) => server.control("crash"),
            None => fs::rename(self.file("keys.db"), self.file("away")).unwrap(),
        }
    }

    pub fn come_back(&self) {
        match &self.server {
            Some(server) => server.control("start"),
            None => fs::rename(self.file("away"), self.file("keys.db")).unwrap(),
        }
    }
}
