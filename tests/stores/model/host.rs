//! One call, made by a dispatcher of its own, as if from a process of its own.

use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tooldef::store::{Listing, Rows, Store, StoreFuture, Update};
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
    fn read<'a>(&'a self, keys: &'a [String]) -> StoreFuture<'a, Rows> {
        self.store.read(keys)
    }

    fn update(&self, update: Update) -> StoreFuture<'_, ()> {
        let mut seen = self.key.lock().unwrap();
        seen.get_or_insert_with(|| update.keys()[0].clone());
        self.store.update(update)
    }

    fn list<'a>(&'a self, listing: Listing<'a>, limit: usize) -> StoreFuture<'a, Rows> {
        self.store.list(listing, limit)
    }
}
