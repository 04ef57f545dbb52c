//! Stands for your application: its state, its tools, and its way to ask a person.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tooldef::store::Store;
use tooldef::{BuildError, Dispatcher, PendingCall, tool, tools};

/// The application's state.
#[derive(Default)]
pub struct Shop {
    runs: AtomicU32,
}

impl Shop {
    /// How many times a tool's body has run.
    pub fn runs(&self) -> u32 {
        self.runs.load(Ordering::SeqCst)
    }

    /// A real application shows the call to a person. This one approves only what concerns a guest.
    pub async fn ask_person(&self, call: &PendingCall) -> bool {
        call.arguments()["account"] == "guest"
    }

    fn run(&self) -> u32 {
        self.runs.fetch_add(1, Ordering::SeqCst) + 1
    }
}

/// Refund an order.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(#[state] shop: &Shop, order: &str, #[arg(range(max = 10_000))] cents: u32) -> String {
    format!("refund {}: {cents} cents for {order}", shop.run())
}

/// Send a reminder, and return its number.
#[tool(idempotency_key)]
async fn remind(#[state] shop: &Shop) -> u32 {
    shop.run()
}

/// Close an account.
#[tool(destructive, approval)]
async fn close(#[state] shop: &Shop, account: &str) -> String {
    shop.run();
    format!("closed {account}")
}

/// The shop's tools. Their sessions need a scope and an id, which say where the keys hold.
pub fn dispatcher(store: Arc<dyn Store>) -> Result<Dispatcher<Shop>, BuildError> {
    Dispatcher::builder(tools![refund, remind, close]).store(store).build()
}
