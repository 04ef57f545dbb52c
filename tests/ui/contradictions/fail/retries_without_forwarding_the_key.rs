#![allow(unused)]
use tooldef::tool;

/// Charge a card.
#[tool(idempotency_key, retries = 3)]
async fn charge(cents: u64) {}

fn main() {}
