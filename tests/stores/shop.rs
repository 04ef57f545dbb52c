//! Tools whose bodies end when, and as, the test says.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tooldef::store::Store;
use tooldef::{Dispatcher, DispatcherBuilder, IdempotencyKey, ToolError, tool, tools};

pub const HOUR: Duration = Duration::from_secs(60 * 60);

/// The session's state, through which a body reports that it has started.
#[derive(Clone)]
pub struct Desk {
    pub caller: usize,
    pub started: mpsc::UnboundedSender<Body>,
}

/// A body that is running.
#[derive(Debug)]
pub struct Body {
    pub caller: usize,
    pub forwarded: Option<IdempotencyKey>,
    pub end: oneshot::Sender<Result<String, ToolError>>,
}

impl Desk {
    async fn work(&self, forwarded: Option<&IdempotencyKey>) -> Result<String, ToolError> {
        let (end, ended) = oneshot::channel();
        let body = Body {
            caller: self.caller,
            forwarded: forwarded.cloned(),
            end,
        };
        self.started.send(body).map_err(ToolError::internal)?;
        ended.await.map_err(ToolError::internal)?
    }
}

/// Keyed by an argument.
#[tool(idempotency_key = "named:{order}")]
async fn named(#[state] desk: &Desk, order: &str, cents: u32) -> Result<String, ToolError> {
    let _ = (order, cents);
    desk.work(None).await
}

/// Keyed by the call.
#[tool(idempotency_key)]
async fn bare(#[state] desk: &Desk, order: &str, cents: u32) -> Result<String, ToolError> {
    named(desk, order, cents).await
}

/// Keyed only if the host says so.
#[tool]
async fn plain(#[state] desk: &Desk, order: &str, cents: u32) -> Result<String, ToolError> {
    named(desk, order, cents).await
}

/// Sends its key downstream.
#[tool(idempotency_key = "forwarding:{order}")]
async fn forwarding(
    #[state] desk: &Desk,
    #[idempotency_key] key: &IdempotencyKey,
    order: &str,
    cents: u32,
) -> Result<String, ToolError> {
    let _ = (order, cents);
    desk.work(Some(key)).await
}

/// No lease or timeout runs out unless the test shortens it.
pub fn builder(store: Arc<dyn Store>) -> DispatcherBuilder<Desk> {
    Dispatcher::builder(tools![named, bare, plain, forwarding])
        .store(store)
        .store_timeout(HOUR)
        .timeout(HOUR)
        .lease(HOUR)
}

/// Turns a hang into a failure, with time to spare on a busy machine.
pub async fn soon<T>(what: &str, work: impl Future<Output = T>) -> T {
    let output = tokio::time::timeout(Duration::from_secs(90), work).await;
    output.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}
