//! Keyed calls per second for each store, beside the same two statements sent through the bare
//! driver; and the cost of a call among a million records, beside that among 100,000.
//!
//!     .ci/postgres cargo run --release --manifest-path benches/Cargo.toml -p bench-stores

mod compare;
mod postgres;
mod sqlite;

use std::sync::Arc;

use anyhow::{Result, ensure};
use tooldef::store::{MemoryStore, Record, Store};
use tooldef::{Dispatcher, Session, ToolCall, tool, tools};

use compare::{Side, compare};

const SIZES: [i64; 2] = [100_000, 1_000_000];
const CALLERS: [usize; 2] = [1, 8];

// What the bare driver writes has the size of what the dispatcher writes.
const OWNER: &str = "0f1e2d3c4b5a69788796a5b4c3d2e1f0";
const CALL: &str = r#"{"version":1,"tool":"pay","scope":"shop","session_id":"bench","call_id":null,"idempotency_key":null,"arguments":{"cents":5,"order":"12345678901234567890"},"started_at_ms":1800000000000,"doubt":null}"#;
const RESULT: &str =
    r#"{"version":1,"envelope":{"ok":true,"value":25,"error":null,"detail":null}}"#;
const LEASE_MICROS: i64 = 30_000_000;
const DAY_MICROS: i64 = 86_400_000_000;

/// Pay for an order.
#[tool(idempotency_key(order))]
async fn pay(order: &str, cents: usize) -> usize {
    order.len() + cents
}

fn random_key() -> String {
    format!("{:032x}{:032x}", fastrand::u128(..), fastrand::u128(..))
}

/// Whole calls, from the arguments' text to the envelope, each under a new key.
fn dispatching(store: impl Store) -> Result<Side> {
    let dispatcher = Dispatcher::builder(tools![pay])
        .store(Arc::new(store))
        .build()?;
    let session = Session::new(()).with_id("bench").with_scope("shop");
    Ok(Side::new(move |_| {
        let dispatcher = dispatcher.clone();
        let session = session.clone();
        async move {
            let arguments = format!(r#"{{"order":"{}","cents":5}}"#, fastrand::u64(..));
            let envelope = dispatcher
                .dispatch(&session, ToolCall::new("pay", arguments))
                .await;
            ensure!(envelope.is_ok() && !envelope.is_replay(), "{envelope}");
            Ok(())
        }
    }))
}

async fn memory(records: i64) -> Result<Side> {
    let store = MemoryStore::with_capacity(usize::MAX, usize::MAX);
    for _ in 0..records {
        let mut record = Record::new(random_key(), OWNER);
        record.result = Some(RESULT.to_owned());
        record.time_left = std::time::Duration::from_micros(DAY_MICROS.unsigned_abs());
        store.insert(&record).await?;
    }
    dispatching(store)
}

async fn against_driver(name: &str, ours: &Side, bare: &Side) -> Result<()> {
    for callers in CALLERS {
        let title = format!("{name}, {callers} at once: tooldef / bare driver");
        compare(&title, callers, ours, bare).await?;
    }
    Ok(())
}

async fn against_size(name: &str, small: &Side, large: &Side) -> Result<()> {
    let title = format!("{name}: {} records / {}", SIZES[1], SIZES[0]);
    compare(&title, 1, large, small).await
}

#[tokio::main]
async fn main() -> Result<()> {
    let [small, large] = SIZES;
    println!("| Comparison | First, calls/s | Second, calls/s | Ratio (quartiles) |");
    println!("|---|---|---|---|");
    against_size("memory", &memory(small).await?, &memory(large).await?).await?;

    let folder = tempfile::tempdir()?;
    let file = |name| folder.path().join(name);
    let ours = sqlite::store(&file("small.db"), small).await?;
    against_driver(
        "SQLite",
        &ours,
        &sqlite::bare(&file("bare.db"), small).await?,
    )
    .await?;
    against_size(
        "SQLite",
        &ours,
        &sqlite::store(&file("large.db"), large).await?,
    )
    .await?;

    let Ok(url) = std::env::var("TOOLDEF_TEST_POSTGRES") else {
        eprintln!("PostgreSQL is left out: run this under .ci/postgres");
        return Ok(());
    };
    let ours = postgres::store(&url, "small", small).await?;
    against_driver(
        "PostgreSQL",
        &ours,
        &postgres::bare(&url, "bare", small).await?,
    )
    .await?;
    against_size(
        "PostgreSQL",
        &ours,
        &postgres::store(&url, "large", large).await?,
    )
    .await
}
