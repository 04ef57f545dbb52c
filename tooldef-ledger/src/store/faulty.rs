use std::any::{Any, TypeId};
use std::error::Error;
use std::fmt;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::sleep;

use super::{
    Listing, MemoryStore, Purpose, Record, Rows, Store, StoreError, StoreFuture, Transaction,
    Transactions, Update,
};
use crate::util::lock;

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

/// A store that fails on demand. Give a clone to `DispatcherBuilder::store`.
pub struct FaultyStore {
    inner: Arc<dyn Store>,
    faults: Arc<Mutex<Faults>>,
    inserted: Arc<Mutex<Vec<(String, Record)>>>,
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
            faults: Arc::default(),
            inserted: Arc::default(),
        })
    }

    /// Gives `fault` to every operation that starts from now on.
    pub fn fail(&self, fault: Fault) {
        *lock(&self.faults) = Faults {
            finish: Some(fault),
            others: Some(fault),
        };
    }

    /// Gives `fault` only to the recording of results, and to the commits of `#[transaction]` tools.
    /// A tool then runs, and nobody learns of it.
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

    /// Every key that an update gave its first record, in order, whatever came of that.
    pub fn inserted(&self) -> Vec<(String, Record)> {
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
    fn read<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, Rows> {
        suffer(self.fault(), || self.inner.read(keys))
    }

    fn update(&self, update: Update) -> StoreFuture<'_, ()> {
        let fault = match update.purpose() {
            Purpose::Finish => lock(&self.faults).finish,
            Purpose::Begin | Purpose::Maintain => self.fault(),
        };
        let inserted = self.inserted.clone();
        let watched = Update::new(update.purpose(), update.keys().to_vec(), move |rows| {
            let mut free: Vec<_> = update.keys().iter().collect();
            free.retain(|key| rows.get(key).is_none());
            update.apply(rows);
            for key in free {
                if let Some(record) = rows.get(key) {
                    lock(&inserted).push((key.clone(), record.clone()));
                }
            }
        });
        suffer(fault, || self.inner.update(watched))
    }

    fn list<'a>(&'a self, listing: Listing<'a>, limit: usize) -> StoreFuture<'a, Rows> {
        suffer(self.fault(), move || self.inner.list(listing, limit))
    }

    fn has_version_1_records(&self) -> bool {
        self.inner.has_version_1_records()
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        self.inner.transactions()?;
        Some(self)
    }
}

impl Transactions for FaultyStore {
    fn connection_type(&self) -> TypeId {
        let inner = self.inner.transactions();
        inner.map_or(TypeId::of::<()>(), Transactions::connection_type)
    }

    fn begin<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, (Rows, Box<dyn Transaction>)> {
        Box::pin(async move {
            let lender = self.inner.transactions();
            let lender =
                lender.ok_or_else(|| StoreError::new("the store lends no transactions"))?;
            let (rows, inner) = suffer(self.fault(), || lender.begin(keys)).await?;
            let faults = self.faults.clone();
            let transaction: Box<dyn Transaction> = Box::new(FaultyTransaction { inner, faults });
            Ok((rows, transaction))
        })
    }

    fn is_retryable(&self, error: &(dyn Error + 'static)) -> bool {
        let inner = self.inner.transactions();
        inner.is_some_and(|inner| inner.is_retryable(error))
    }
}

struct FaultyTransaction {
    inner: Box<dyn Transaction>,
    faults: Arc<Mutex<Faults>>,
}

impl Transaction for FaultyTransaction {
    fn connection(&mut self) -> &mut (dyn Any + Send) {
        self.inner.connection()
    }

    fn commit(self: Box<Self>, rows: &Rows) -> StoreFuture<'_, ()> {
        let fault = lock(&self.faults).finish;
        suffer(fault, move || self.inner.commit(rows))
    }
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultyStore")
            .field("faults", &*lock(&self.faults))
            .finish_non_exhaustive()
    }
}
