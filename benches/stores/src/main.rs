//! Keyed calls on each store:
//!
//! - `rates`: calls a second, beside a claim and a result as two prepared statements
//! - `transactions`: `#[transaction]` calls a second, beside the same transaction written by hand
//! - `caps`: calls a second under a cap with 100,000 earlier calls in its window, beside no cap
//! - `sizes`: calls a second among a million records, beside those among 100,000
//! - `waiting`: lists of 50 held calls a second among a million records, beside those among a thousand
//! - `overload`: successful calls a second at 1, 3 and 10 times the load that the store can take
//! - `burst`: what becomes of 30,000 calls at once
//!
//! Name the parts to run, or none for all:
//!
//!     .ci/postgres cargo run --release --manifest-path benches/Cargo.toml -p bench-stores

mod compare;
mod desk;
mod overload;
mod postgres;
mod sqlite;
mod transactions;

use std::env;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tooldef::store::{Kind, MemoryStore, Purpose, Record, Store, Timestamp, Update};
use tooldef::{Dispatcher, DispatcherBuilder, Envelope, Session, ToolCall, tool, tools};

use compare::{Side, compare};

const PARTS: [&str; 7] = [
    "rates",
    "transactions",
    "caps",
    "sizes",
    "waiting",
    "overload",
    "burst",
];
const SMALL: i64 = 100_000;
const LARGE: i64 = 1_000_000;
const CALLERS: [usize; 2] = [1, 8];

// What the bare driver writes has the size of what the dispatcher writes.
const SCOPE: &str = "0f1e2d3c4b5a69788796a5b4c3d2e1f0";
static RUNNING: LazyLock<String> = LazyLock::new(|| "r".repeat(600));
static DONE: LazyLock<String> = LazyLock::new(|| "d".repeat(300));
const INSERT: &str = "
    INSERT INTO tooldef_records (key, kind, scope, data, since_us, until_us)
    VALUES ($1, 'unfinished', $2, $3, $4, $5) ON CONFLICT (key) DO NOTHING";
const FINISH: &str = "
    UPDATE tooldef_records SET kind = 'lasting', data = $1, result = $2, until_us = $3
    WHERE key = $4 AND kind = 'unfinished'";
const RESULT: &str =
    r#"{"version":1,"envelope":{"ok":true,"value":25,"error":null,"detail":null}}"#;
const LEASE_MICROS: i64 = 30_000_000;
const DAY: Duration = Duration::from_secs(86_400);
const DAY_MICROS: i64 = 86_400_000_000;

/// Pay for an order.
#[tool(idempotency_key = "pay:{order}")]
async fn pay(order: &str, cents: usize) -> usize {
    order.len() + cents
}

fn now() -> i64 {
    Timestamp::from(SystemTime::now()).as_micros()
}

fn random_key() -> String {
    format!("{:032x}{:032x}", fastrand::u128(..), fastrand::u128(..))
}

fn builder(store: Arc<dyn Store>) -> DispatcherBuilder {
    Dispatcher::builder(tools![pay]).store(store)
}

/// A whole call, from the arguments' text to the envelope.
fn payment(dispatcher: &Dispatcher, order: u64) -> impl Future<Output = Envelope> + use<> {
    static SESSION: LazyLock<Session> =
        LazyLock::new(|| Session::new(()).with_id("bench").with_scope("shop"));
    let dispatcher = dispatcher.clone();
    async move {
        let call = ToolCall::new("pay", format!(r#"{{"order":"{order}","cents":5}}"#));
        dispatcher.dispatch(&SESSION, call).await
    }
}

/// Each call has a new key, and must succeed.
fn dispatching(store: Arc<dyn Store>) -> Result<Side> {
    paying(builder(store))
}

fn paying(builder: DispatcherBuilder) -> Result<Side> {
    let dispatcher = builder.build()?;
    Ok(Side::new(move |_| {
        let payment = payment(&dispatcher, fastrand::u64(..));
        async move {
            let envelope = payment.await;
            ensure!(envelope.is_ok() && !envelope.is_replay(), "{envelope}");
            Ok(())
        }
    }))
}

async fn memory(records: i64) -> Result<Arc<dyn Store>> {
    let store = MemoryStore::with_capacity(usize::MAX, usize::MAX);
    for _ in 0..records {
        let key = random_key();
        let update = Update::new(Purpose::Finish, vec![key.clone()], move |rows| {
            let mut record = Record::new(Kind::Lasting, rows.now() + DAY);
            record.data.clone_from(&DONE);
            record.result = Some(RESULT.to_owned());
            rows.set(&key, Some(record));
        });
        store.update(update).await?;
    }
    Ok(Arc::new(store))
}

enum Database {
    Sqlite(TempDir),
    Postgres(String),
}

impl Database {
    fn name(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "SQLite",
            Self::Postgres(_) => "PostgreSQL",
        }
    }

    /// A new store with this many records.
    async fn store(&self, records: i64) -> Result<Arc<dyn Store>> {
        match self {
            Self::Sqlite(folder) => sqlite::store(&folder.path().join(random_key()), records).await,
            Self::Postgres(url) => postgres::store(url, records).await,
        }
    }

    /// A claim and a result without tooldef.
    async fn bare_driver(&self, records: i64) -> Result<Side> {
        match self {
            Self::Sqlite(folder) => sqlite::bare(&folder.path().join(random_key()), records).await,
            Self::Postgres(url) => postgres::bare(url, records).await,
        }
    }
}

async fn rates(databases: &[Database]) -> Result<()> {
    heading(&[
        "Store",
        "tooldef, calls/s",
        "Bare driver, calls/s",
        "Ratio (quartiles)",
    ]);
    for database in databases {
        let ours = dispatching(database.store(SMALL).await?)?;
        let bare = database.bare_driver(SMALL).await?;
        for callers in CALLERS {
            let title = format!("{}, {callers} at once", database.name());
            compare(&title, callers, &ours, &bare).await?;
        }
    }
    Ok(())
}

async fn sizes(databases: &[Database]) -> Result<()> {
    heading(&[
        "Store",
        "Among a million, calls/s",
        "Among 100,000, calls/s",
        "Ratio (quartiles)",
    ]);
    let against = async |name, large, small| {
        compare(name, 1, &dispatching(large)?, &dispatching(small)?).await
    };
    against("memory", memory(LARGE).await?, memory(SMALL).await?).await?;
    for database in databases {
        let large = database.store(LARGE).await?;
        against(database.name(), large, database.store(SMALL).await?).await?;
    }
    Ok(())
}

fn heading(columns: &[&str]) {
    println!("\n| {} |", columns.join(" | "));
    println!("|{}", "---|".repeat(columns.len()));
}

#[tokio::main]
async fn main() -> Result<()> {
    let parts: Vec<_> = env::args().skip(1).collect();
    for part in &parts {
        ensure!(PARTS.contains(&part.as_str()), "the parts are {PARTS:?}");
    }
    let wants = |part| parts.is_empty() || parts.iter().any(|named| named == part);

    let mut databases = vec![Database::Sqlite(TempDir::new()?)];
    match env::var("TOOLDEF_TEST_POSTGRES") {
        Ok(url) => databases.push(Database::Postgres(url)),
        Err(_) => eprintln!("PostgreSQL is left out: run this under .ci/postgres"),
    }
    if wants("rates") {
        rates(&databases).await?;
    }
    if wants("transactions") {
        transactions::beside_hand_written(&databases).await?;
    }
    if wants("caps") {
        transactions::under_a_cap(&databases).await?;
    }
    if wants("sizes") {
        sizes(&databases).await?;
    }
    if wants("waiting") {
        desk::waiting(&databases).await?;
    }
    if wants("overload") {
        overload::sustained(&databases).await?;
    }
    if wants("burst") {
        overload::burst(&databases).await?;
    }
    Ok(())
}
