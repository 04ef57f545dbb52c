//! The memory store behind a link that a test can break.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tooldef::store::{MemoryStore, Record, Store, StoreError, StoreFuture};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Link {
    #[default]
    Up,
    Down,
    Hung,
    Panicking,
    /// The operation takes effect, but its answer does not come back.
    Lossy,
    /// The operation takes effect after this long.
    Slow(Duration),
    /// The operation takes effect at once, and its answer comes after this long.
    Late(Duration),
}

#[derive(Default)]
pub struct FaultyStore {
    pub inner: MemoryStore,
    link: Mutex<Link>,
    pub inserted: Mutex<Vec<Record>>,
}

impl FaultyStore {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn set(&self, link: Link) {
        *self.link.lock().unwrap() = link;
    }

    fn across<'a, T: Send + 'a>(
        &'a self,
        operation: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        let link = *self.link.lock().unwrap();
        Box::pin(async move {
            match link {
                Link::Up => return operation().await,
                Link::Slow(delay) => {
                    tokio::time::sleep(delay).await;
                    return operation().await;
                }
                Link::Late(delay) => {
                    let answer = operation().await;
                    tokio::time::sleep(delay).await;
                    return answer;
                }
                Link::Down => {}
                Link::Hung => std::future::pending().await,
                Link::Panicking => panic!("password=hunter2"),
                Link::Lossy => drop(operation().await),
            }
            Err(StoreError::new("password=hunter2"))
        })
    }
}

impl Store for FaultyStore {
    fn insert<'a>(&'a self, record: &'a Record) -> StoreFuture<'a, Option<Record>> {
        self.inserted.lock().unwrap().push(record.clone());
        self.across(|| self.inner.insert(record))
    }

    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        self.across(|| self.inner.get(key))
    }

    fn renew<'a>(&'a self, key: &'a str, owner: &'a str, lease: Duration) -> StoreFuture<'a, bool> {
        self.across(move || self.inner.renew(key, owner, lease))
    }

    fn finish<'a>(
        &'a self,
        key: &'a str,
        owner: &'a str,
        result: &'a str,
        keep: Duration,
    ) -> StoreFuture<'a, bool> {
        self.across(move || self.inner.finish(key, owner, result, keep))
    }

    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
        self.across(|| self.inner.remove(key, owner))
    }

    fn take_over<'a>(
        &'a self,
        key: &'a str,
        previous: &'a str,
        owner: &'a str,
        lease: Duration,
    ) -> StoreFuture<'a, bool> {
        self.across(move || self.inner.take_over(key, previous, owner, lease))
    }

    fn unknown<'a>(&'a self, after: &'a str, limit: usize) -> StoreFuture<'a, Vec<Record>> {
        self.across(move || self.inner.unknown(after, limit))
    }
}
