//! What the memory store does when it runs out of room.

use std::time::Duration;

use tokio::time::advance;
use tooldef::store::{Kind, MemoryStore, Purpose, Record, Store, StoreError, Update};

use crate::rows::{get, set};
use crate::shop::HOUR;

/// Adds records of `scope` that end in an hour, in one update.
async fn add(
    store: &MemoryStore,
    scope: &str,
    kind: Kind,
    names: &[usize],
) -> Result<(), StoreError> {
    let keys: Vec<_> = names.iter().map(|name| format!("{scope}{name}")).collect();
    let scope = scope.to_owned();
    let update = Update::new(Purpose::Begin, keys.clone(), move |rows| {
        let mut record = Record::new(kind, rows.now() + HOUR);
        record.scope.clone_from(&scope);
        record.result = Some("0123456789".to_owned());
        for key in &keys {
            rows.set(key, Some(record.clone()));
        }
    });
    store.update(update).await
}

/// How many records `scope` can add.
async fn fill(store: &MemoryStore, scope: &str, kind: Kind) -> usize {
    let mut added = 0;
    while add(store, scope, kind, &[added]).await.is_ok() {
        added += 1;
    }
    added
}

#[tokio::test]
async fn one_scope_cannot_fill_it_for_the_others_with_any_kind_of_record() {
    for kind in Kind::ALL {
        for (records, bytes) in [(100, usize::MAX), (usize::MAX, 1000)] {
            let store = MemoryStore::with_capacity(records, bytes);
            assert_eq!(fill(&store, "a", kind).await, 51, "{kind:?}");
            assert_eq!(fill(&store, "b", kind).await, 25, "{kind:?}");
        }
    }
}

#[tokio::test]
async fn a_full_store_refuses_a_whole_update_and_still_takes_changes() {
    let store = MemoryStore::with_capacity(1, 10);
    add(&store, "a", Kind::Unfinished, &[0]).await.unwrap();
    let refused = add(&store, "a", Kind::Lasting, &[0, 1]).await;
    assert!(refused.unwrap_err().to_string().contains("full"));
    let rows = store.read(&["a0".into(), "a1".into()]).await.unwrap();
    let kinds: Vec<_> = rows.iter().map(|(_, record)| record.kind).collect();
    assert_eq!(kinds, [Kind::Unfinished]);

    let mut large = Record::new(Kind::Lasting, rows.now() + HOUR);
    large.data = "x".repeat(1000);
    set(&store, "a0", Some(large)).await.unwrap();
    assert_eq!(get(&store, "a0").await.unwrap().unwrap().len(), 1000);
}

#[tokio::test(start_paused = true)]
async fn what_has_expired_makes_room() {
    for kind in [Kind::Waiting, Kind::Expiring, Kind::Lasting] {
        let store = MemoryStore::with_capacity(usize::MAX, 10_000);
        let first = fill(&store, "a", kind).await;
        advance(HOUR + Duration::from_secs(1)).await;
        assert_eq!(fill(&store, "b", kind).await, first, "{kind:?}");
        let is_kept = get(&store, "a0").await.unwrap().is_some();
        assert_eq!(is_kept, kind == Kind::Lasting);
    }
}
