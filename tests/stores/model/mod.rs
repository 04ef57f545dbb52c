//! Seeded histories of one key: calls race, wait, time out, are dropped, stall and die, records
//! expire and operators step in. Every answer, and every start of a body, is held against `table`.

mod history;
mod host;
mod table;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use tooldef::store::{MemoryStore, Store};

use history::History;

const SEEDS: u64 = 32;
const STEPS: usize = 50;

#[tokio::test(flavor = "multi_thread")]
async fn the_memory_store_follows_the_table() {
    follows_the_table(Arc::new(MemoryStore::new())).await;
}

pub async fn follows_the_table(store: Arc<dyn Store>) {
    let histories = (0..SEEDS).map(|seed| History::new(store.clone(), seed).play(STEPS));
    let seen: BTreeSet<_> = join_all(histories).await.into_iter().flatten().collect();
    let all = [
        "conflict",
        "expiry",
        "expiry of a result",
        "in_progress",
        "late result",
        "outcome_unknown",
        "replay",
        "resolution",
        "return after a stall",
        "superseded owner",
        "take-over",
        "wait",
    ];
    assert_eq!(seen, all.into(), "the histories must reach every rule");
}
