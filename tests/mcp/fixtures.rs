//! The tools that the tests serve.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Notify;
use tooldef::{
    Context, Dispatcher, DispatcherBuilder, Media, Progress, Session, ToolError, tool, tools,
};

#[derive(Default)]
pub struct Shop {
    runs: AtomicU32,
    pub started: Notify,
    pub release: Notify,
    pub cancelled: Notify,
}

impl Shop {
    fn run(&self) -> u32 {
        self.runs.fetch_add(1, SeqCst) + 1
    }

    pub fn runs(&self) -> u32 {
        self.runs.load(SeqCst)
    }
}

#[derive(Serialize, JsonSchema)]
struct Page {
    text: String,
}

/// Add two integers.
#[tool(read_only, title = "Addition")]
async fn add(a: i64, b: i64) -> i64 {
    a.saturating_add(b)
}

/// Return any value.
#[tool(idempotent)]
async fn echo(value: Value) -> Value {
    value
}

/// Return a record.
#[tool(read_only)]
async fn page(length: usize) -> Page {
    let text = "x".repeat(length);
    Page { text }
}

/// Return a string.
#[tool(read_only)]
async fn prose(length: usize) -> String {
    "x".repeat(length)
}

/// Attach one of everything.
#[tool(read_only)]
async fn media(#[context] cx: &Context) {
    cx.attach(Media::image("image/png", *b"png"));
    cx.attach(Media::audio("audio/wav", *b"wav"));
    cx.attach(Media::file(
        "Q3: plan.csv",
        "text/csv; charset=utf-8",
        "a,b",
    ));
    cx.attach(Media::file("s3://b/r.pdf", "application/pdf", *b"pdf"));
    cx.attach(Media::image("image/gif", vec![0; 6_000_000]));
}

/// Report these amounts, each divided by `divisor`.
#[tool(read_only)]
fn report(#[context] cx: &Context, amounts: Vec<f64>, divisor: f64) {
    for amount in amounts {
        cx.report(
            Progress::new(amount / divisor)
                .with_total(9.0)
                .with_message("on"),
        );
    }
}

/// Fail.
#[tool]
async fn fail(internally: bool) -> Result<(), ToolError> {
    if internally {
        Err(ToolError::internal("password=hunter2"))
    } else {
        Err(ToolError::new("the shop is shut").no_effect())
    }
}

/// Run until released or cancelled.
#[tool(idempotency_key, timeout = "10m")]
async fn wait(#[state] shop: &Shop, #[context] cx: &Context) -> u32 {
    let run = shop.run();
    shop.started.notify_one();
    let released = cx
        .cancellation()
        .run_until_cancelled(shop.release.notified());
    if released.await.is_none() {
        shop.cancelled.notify_one();
        shop.release.notified().await;
    }
    run
}

/// Send a message.
#[tool(idempotency_key)]
pub async fn send(#[state] shop: &Shop) -> u32 {
    shop.run()
}

/// Refund an order.
#[tool(idempotency_key = "refund:{order}")]
pub async fn refund(#[state] shop: &Shop, order: &str) -> String {
    format!("{order}: refund {}", shop.run())
}

/// Delete a file.
#[tool(destructive, approval)]
pub async fn delete(#[state] shop: &Shop, path: &str, #[arg(default = true)] bin: bool) -> String {
    shop.run();
    format!("deleted {path}, bin: {bin}")
}

pub fn builder() -> DispatcherBuilder<Shop> {
    Dispatcher::builder(tools![
        add, echo, page, prose, media, report, fail, wait, send, refund, delete
    ])
    .store(Arc::new(tooldef::store::MemoryStore::new()))
}

pub fn server() -> tooldef::mcp::Server<Shop> {
    tooldef::mcp::Server::new(builder().build().unwrap())
}

pub fn session(shop: &Arc<Shop>) -> Session<Shop> {
    Session::shared(shop.clone())
        .with_scope("shop")
        .with_id("chat")
}
