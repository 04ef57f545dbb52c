//! Short ways to use a store directly.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tooldef::store::{Kind, Listing, Purpose, Record, Store, StoreError, StoreFuture, Update};

/// Puts an unknown record with `data` under `key`.
pub fn putting(purpose: Purpose, key: &str, data: &str) -> Update {
    let key = key.to_owned();
    let data = data.to_owned();
    Update::new(purpose, vec![key.clone()], move |rows| {
        let mut record = Record::new(Kind::Unfinished, rows.now());
        record.data.clone_from(&data);
        rows.set(&key, Some(record));
    })
}

pub fn put<'a>(store: &'a dyn Store, key: &str, data: &str) -> StoreFuture<'a, ()> {
    store.update(putting(Purpose::Begin, key, data))
}

pub async fn set(store: &dyn Store, key: &str, record: Option<Record>) -> Result<(), StoreError> {
    let key = key.to_owned();
    let update = Update::new(Purpose::Begin, vec![key.clone()], move |rows| {
        rows.set(&key, record.clone());
    });
    store.update(update).await
}

/// Whether `owner` has the key, which it takes if it is free.
pub async fn claim(store: &dyn Store, key: &str, owner: &str) -> Result<bool, StoreError> {
    let has_it = Arc::new(AtomicBool::new(false));
    let report = has_it.clone();
    let take = putting(Purpose::Begin, key, owner);
    let key = key.to_owned();
    let owner = owner.to_owned();
    let update = Update::new(Purpose::Begin, vec![key.clone()], move |rows| {
        if rows.get(&key).is_none() {
            take.apply(rows);
        }
        report.store(rows.get(&key).unwrap().data == owner, SeqCst);
    });
    store.update(update).await?;
    Ok(has_it.load(SeqCst))
}

/// The data under `key`.
pub async fn get(store: &dyn Store, key: &str) -> Result<Option<String>, StoreError> {
    let rows = store.read(&[key.to_owned()]).await?;
    Ok(rows.get(key).map(|record| record.data.clone()))
}

/// The keys of all the unknown records.
pub async fn unknown(store: &dyn Store) -> Vec<String> {
    let all = Listing::Unknown {
        scope: None,
        after: "",
    };
    let rows = store.list(all, usize::MAX).await.unwrap();
    rows.iter().map(|(key, _)| key.to_owned()).collect()
}
