use std::fmt;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::sleep;

use super::lock;
use crate::store::{MemoryStore, Record, Store, StoreError, StoreFuture};

const CAUSE: &str = "the test made the store fail";

/// How the operations of a [`FaultyStore`] go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Each fails at once, and changes nothing.
    Down,
    /// None ever ends, even after the store has recovered.
    Hung,
    /// Each panics.
    Panicking,
    /// Each takes effect and then fails, as when its answer is lost.
    Lossy,
    /// Each takes effect after this long.
    Slow(Duration),
    /// Each takes effect at once, and its answer comes after this long.
    Late(Duration),
}

/// A store that fails on demand. Give a clone to [`store`](crate::DispatcherBuilder::store).
pub struct FaultyStore {
    inner: Arc<dyn Store>,
    faults: Mutex<Faults>,
    inserted: Mutex<Vec<Record>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Faults {
    finish: Option<Fault>,
    others: Option<Fault>,
}

impl FaultyStore {
    /// An empty [`MemoryStore`] that works until it is told not to.
    pub fn new() -> Arc<Self> {
        Self::wrapping(Arc::new(MemoryStore::new()))
    }

    /// The same in front of `store`. Two that wrap one store are two processes' links to it.
    pub fn wrapping(store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self {
            inner: store,
            faults: Mutex::default(),
            inserted: Mutex::default(),
        })
    }

    /// Gives `fault` to every operation that starts from now on.
    pub fn fail(&self, fault: Fault) {
        *lock(&self.faults) = Faults {
            finish: Some(fault),
            others: Some(fault),
        };
    }

    /// Gives `fault` only to the recording of results. A tool then runs, and nobody learns of it.
    pub fn fail_to_finish(&self, fault: Fault) {
        *lock(&self.faults) = Faults {
            finish: Some(fault),
            others: None,
        };
    }

    /// Lets every operation that starts from now on work.
    pub fn recover(&self) {
        *lock(&self.faults) = Faults::default();
    }

    /// The store behind the faults.
    pub fn inner(&self) -> &dyn Store {
        &*self.inner
    }

    /// Every record that it was asked to insert, in order, whatever came of that.
    pub fn inserted(&self) -> Vec<Record> {
        lock(&self.inserted).clone()
    }

    fn fault(&self) -> Option<Fault> {
        lock(&self.faults).others
    }
}

/// `operation` is a closure because a store may act as soon as it is called, before any poll.
fn suffer<'a, T: Send + 'a>(
    fault: Option<Fault>,
    operation: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
) -> StoreFuture<'a, T> {
    Box::pin(async move {
        match fault {
            None => operation().await,
            Some(Fault::Down) => Err(StoreError::new(CAUSE)),
            Some(Fault::Hung) => pending().await,
            Some(Fault::Panicking) => panic!("{CAUSE}"),
            Some(Fault::Lossy) => operation().await.and(Err(StoreError::new(CAUSE))),
            Some(Fault::Slow(delay)) => {
                sleep(delay).await;
                operation().await
            }
            Some(Fault::Late(delay)) => {
                let answer = operation().await;
                sleep(delay).await;
                answer
            }
        }
    })
}

impl Store for FaultyStore {
    fn insert<'a>(&'a self, record: &'a Record) -> StoreFuture<'a, Option<Record>> {
        lock(&self.inserted).push(record.clone());
        suffer(self.fault(), || self.inner.insert(record))
    }

    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        suffer(self.fault(), || self.inner.get(key))
    }

    fn renew<'a>(&'a self, key: &'a str, owner: &'a str, lease: Duration) -> StoreFuture<'a, bool> {
        suffer(self.fault(), move || self.inner.renew(key, owner, lease))
    }

    fn finish<'a>(
        &'a self,
        key: &'a str,
        owner: &'a str,
        result: &'a str,
        keep: Duration,
    ) -> StoreFuture<'a, bool> {
        let fault = lock(&self.faults).finish;
        suffer(fault, move || self.inner.finish(key, owner, result, keep))
    }

    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
        suffer(self.fault(), || self.inner.remove(key, owner))
    }

    fn take_over<'a>(
        &'a self,
        key: &'a str,
        previous: &'a str,
        owner: &'a str,
        lease: Duration,
    ) -> StoreFuture<'a, bool> {
        suffer(self.fault(), move || {
            self.inner.take_over(key, previous, owner, lease)
        })
    }

    fn unknown<'a>(&'a self, after: &'a str, limit: usize) -> StoreFuture<'a, Vec<Record>> {
        suffer(self.fault(), move || self.inner.unknown(after, limit))
    }
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultyStore")
            .field("faults", &*lock(&self.faults))
            .finish_non_exhaustive()
    }
}
