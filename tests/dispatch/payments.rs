//! The keyed tools of several test modules. Each body takes its `millis`, then ends as `then` says.

use serde_json::json;
use tooldef::{Context, DispatcherBuilder, IdempotencyKey, ToolCall, ToolError, tool, tools};

use crate::support::*;

async fn act(log: &Log, millis: u64, then: &str) -> Result<usize, ToolError> {
    let _running = log.enter();
    let number = log.note(then);
    pause(millis).await;
    match then {
        "succeed" => Ok(number),
        "fail" => Err(ToolError::new("half done")),
        "reject" => Err(ToolError::new("rejected").no_effect()),
        "stall" => Err(ToolError::transient("busy")),
        _ => panic!("crashed"),
    }
}

/// Pay once for each call.
#[tool(idempotency_key, timeout = "1s")]
async fn bare(
    #[state] log: &Log,
    order: &str,
    millis: u64,
    then: &str,
) -> Result<usize, ToolError> {
    assert!(!order.is_empty());
    act(log, millis, then).await
}

/// Pay once for each order.
#[tool(idempotency_key = "named:{order}", timeout = "1s")]
async fn named(
    #[state] log: &Log,
    order: &str,
    millis: u64,
    then: &str,
) -> Result<usize, ToolError> {
    bare(log, order, millis, then).await
}

/// Pay through a service that takes the key. `then` lists what each run does.
#[tool(
    idempotency_key = "forwarding:{order}",
    timeout = "1s",
    retries = 1,
    backoff = "none",
    retry_on_timeout
)]
async fn forwarding(
    #[state] log: &Log,
    #[idempotency_key] key: &IdempotencyKey,
    order: &str,
    millis: u64,
    then: &str,
) -> Result<String, ToolError> {
    let then = then.split(' ').nth(log.count()).unwrap();
    bare(log, order, millis, then).await?;
    Ok(key.to_string())
}

/// Work until told to stop.
#[tool(idempotency_key, timeout = "1s")]
async fn attentive(#[state] log: &Log, #[context] cx: &Context) -> Result<(), ToolError> {
    let _running = log.enter();
    cx.cancellation().cancelled().await;
    Err(ToolError::new("stopped").no_effect())
}

pub fn builder() -> DispatcherBuilder<Log> {
    stored(tools![bare, named, forwarding, attentive])
}

pub fn pay(tool: &str, millis: u64, then: &str) -> ToolCall {
    ToolCall::new(tool, json!({"order": "A1", "millis": millis, "then": then}))
}
