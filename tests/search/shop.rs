//! One listed tool, and a few deferred ones that keep a log.

use std::sync::Mutex;
use std::time::Duration;

use tooldef::search::{Index, ToolSearch};
use tooldef::{Dispatcher, DispatcherBuilder, Registry, Session, tool, tools};

#[derive(Default)]
pub struct Log(Mutex<Vec<String>>);

impl Log {
    fn add(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// Greet the customer who has an order.
#[tool(read_only)]
fn greet() {}

/// Pay an order back.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(#[state] log: &Log, order: u128) -> String {
    log.add(format!("refund {order}"));
    format!("refunded {order}")
}

/// Erase an order for good.
#[tool(approval)]
async fn erase(#[state] log: &Log, order: u32) {
    log.add(format!("erase {order}"));
}

/// Tell where an order's parcel is.
#[tool(read_only)]
async fn track(#[state] log: &Log) {
    log.add("track starts");
    tokio::time::sleep(Duration::from_millis(5)).await;
    log.add("track ends");
}

pub fn registry() -> Registry<Log> {
    tools![refund, erase, track].deferred().with(tools![greet])
}

pub fn builder() -> DispatcherBuilder<Log> {
    Dispatcher::builder(registry())
        .store(std::sync::Arc::new(tooldef::store::MemoryStore::new()))
        .tool_search(Index::new)
}

pub fn session() -> Session<Log> {
    Session::new(Log::default()).with_scope("shop")
}
