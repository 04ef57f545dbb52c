//! One call, made by a dispatcher of its own, as if from a process of its own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tooldef::store::{Record, Store, StoreFuture};
use tooldef::{Envelope, ErrorKind, Session, ToolCall};

use crate::shop::{self, Desk, soon};

pub struct Host {
    /// `None` once the caller has its answer, or has gone.
    pub caller: Option<JoinHandle<Envelope>>,
    ended: oneshot::Receiver<()>,
}

/// The store's key for the call, once a host has tried to claim it.
pub type SeenKey = Arc<Mutex<Option<String>>>;

impl Host {
    pub fn send(
        store: Arc<dyn Store>,
        key: SeenKey,
        session: Session<Desk>,
        call: ToolCall,
    ) -> Self {
        let (_alive, ended) = oneshot::channel();
        let dispatcher = shop::builder(Arc::new(Tap { store, key, _alive }));
        let dispatcher = dispatcher.build().unwrap();
        let caller = tokio::spawn(async move {
            loop {
                let envelope = dispatcher.dispatch(&session, call.clone()).await;
                // On a busy machine a short timeout can pass before the body starts.
                if envelope.kind() != Some(ErrorKind::Timeout) || envelope.attempts() > 0 {
                    return envelope;
                }
            }
        });
        Self {
            caller: Some(caller),
            ended,
        }
    }

    /// Waits until none of the dispatcher's tasks is left, so that all is recorded.
    pub async fn end(self) {
        soon("a host's tasks to end", self.ended).await.unwrap_err();
    }
}

struct Tap {
    store: Arc<dyn Store>,
    key: SeenKey,
    _alive: oneshot::Sender<()>,
}

impl Store for Tap {
    fn insert<'a>(&'a self, record: &'a Record) -> StoreFuture<'a, Option<Record>> {
        (self.key.lock().unwrap()).get_or_insert_with(|| record.key.clone());
        self.store.insert(record)
    }

    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        self.store.get(key)
    }

    fn renew<'a>(&'a self, key: &'a str, owner: &'a str, lease: Duration) -> StoreFuture<'a, bool> {
        self.store.renew(key, owner, lease)
    }

    fn finish<'a>(
        &'a self,
        k: &'a str,
        o: &'a str,
        r: &'a str,
        d: Duration,
    ) -> StoreFuture<'a, bool> {
        self.store.finish(k, o, r, d)
    }

    fn remove<'a>(&'a self, key: &'a str, owner: &'a str) -> StoreFuture<'a, bool> {
        self.store.remove(key, owner)
    }

    fn take_over<'a>(
        &'a self,
        k: &'a str,
        p: &'a str,
        o: &'a str,
        d: Duration,
    ) -> StoreFuture<'a, bool> {
        self.store.take_over(k, p, o, d)
    }

    fn unknown<'a>(&'a self, after: &'a str, limit: usize) -> StoreFuture<'a, Vec<Record>> {
        self.store.unknown(after, limit)
    }
}
