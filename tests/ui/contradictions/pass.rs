use tooldef::{IdempotencyKey, Registry, tool, tools};

/// Wipe a disk.
#[tool(idempotent, destructive, retries = 1, retry_on_timeout)]
fn wipe() {}

/// Ping.
#[tool(read_only, inline, retries = 1, backoff = "1s")]
fn ping() {}

/// Ping once.
#[tool(read_only, retries = 0)]
fn ping_once() {}

/// Send a letter, and say in so many words that it is never sent twice.
#[tool(retries = 0)]
fn post() {}

/// Charge a card.
#[tool(idempotency_key = "refund:{ref}", retries = 3)]
async fn charge(#[idempotency_key] _key: &IdempotencyKey, r#ref: u64) -> u64 {
    r#ref
}

pub fn registry() -> Registry {
    tools![wipe, ping, ping_once, post, charge]
}
