use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tooldef::store::{Kind, MemoryStore};
use tooldef::testing::FaultyStore;
use tooldef::{
    Dispatcher, DispatcherBuilder, Effect, Envelope, ErrorKind, Registry, Session, ToolCall,
};

pub const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The state of every session here: what the bodies did.
#[derive(Default)]
pub struct Log {
    entries: Mutex<Vec<String>>,
    running: AtomicUsize,
    most_running: AtomicUsize,
}

pub struct Running<'a>(&'a Log);

impl Log {
    /// Notes something, and returns how many notes there are now.
    pub fn note(&self, entry: impl ToString) -> usize {
        let mut entries = self.entries.lock().unwrap();
        entries.push(entry.to_string());
        entries.len()
    }

    pub fn entries(&self) -> Vec<String> {
        self.entries.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.entries.lock().unwrap().len()
    }

    pub fn enter(&self) -> Running<'_> {
        let running = self.running.fetch_add(1, SeqCst) + 1;
        self.most_running.fetch_max(running, SeqCst);
        Running(self)
    }

    pub fn running(&self) -> usize {
        self.running.load(SeqCst)
    }

    pub fn most_running(&self) -> usize {
        self.most_running.load(SeqCst)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

/// A builder that has a store.
pub fn stored(tools: Registry<Log>) -> DispatcherBuilder<Log> {
    Dispatcher::builder(tools).store(Arc::new(MemoryStore::new()))
}

#[derive(Clone)]
pub struct Rig {
    pub dispatcher: Dispatcher<Log>,
    pub session: Session<Log>,
    pub log: Arc<Log>,
}

impl Rig {
    pub fn new(tools: Registry<Log>) -> Self {
        Self::of(stored(tools))
    }

    pub fn of(builder: DispatcherBuilder<Log>) -> Self {
        let log = Arc::new(Log::default());
        Self {
            dispatcher: builder.build().unwrap(),
            session: Session::shared(log.clone())
                .with_id("session-1")
                .with_scope("shop"),
            log,
        }
    }

    /// The same dispatcher and log, in a changed session.
    pub fn with(&self, change: impl FnOnce(Session<Log>) -> Session<Log>) -> Self {
        Self {
            session: change(self.session.clone()),
            ..self.clone()
        }
    }

    pub async fn send(&self, call: ToolCall) -> Envelope {
        self.dispatcher.dispatch(&self.session, call).await
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Envelope {
        self.send(ToolCall::new(name, arguments)).await
    }

    pub async fn plain(&self, name: &str) -> Envelope {
        self.call(name, json!({})).await
    }

    pub fn spawn(&self, call: ToolCall) -> tokio::task::JoinHandle<Envelope> {
        let rig = self.clone();
        tokio::spawn(async move { rig.send(call).await })
    }
}

#[track_caller]
pub fn assert_fails(envelope: &Envelope, kind: ErrorKind, effect: Effect) {
    let got = (envelope.kind(), envelope.effect());
    assert_eq!(got, (Some(kind), Some(effect)), "{envelope}");
    let warns = envelope.error().unwrap().contains("may have had an effect");
    assert_eq!(warns, effect == Effect::Possible, "{envelope}");
}

#[track_caller]
pub fn assert_value(envelope: &Envelope, value: impl Into<Value>) {
    assert_eq!(envelope.value(), Some(&value.into()), "{envelope}");
}

#[track_caller]
pub fn assert_says(envelope: &Envelope, words: &str) {
    assert!(envelope.error().unwrap().contains(words), "{envelope}");
}

/// The kind of each record that the store was ever given and still has.
pub async fn records_left(store: &FaultyStore) -> Vec<Kind> {
    let mut keys: Vec<_> = store.inserted().into_iter().map(|(key, _)| key).collect();
    keys.dedup();
    let rows = store.inner().read(&keys).await.unwrap();
    keys.iter()
        .filter_map(|key| Some(rows.get(key)?.kind))
        .collect()
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub async fn pause(millis: u64) {
    tokio::time::sleep(ms(millis)).await;
}

/// For real threads: waits, however long a loaded machine takes.
pub async fn until(condition: impl Fn() -> bool) {
    for _ in 0..10_000 {
        if condition() {
            return;
        }
        pause(2).await;
    }
    panic!("the condition never held");
}

pub fn live_tasks() -> usize {
    tokio::runtime::Handle::current()
        .metrics()
        .num_alive_tasks()
}
