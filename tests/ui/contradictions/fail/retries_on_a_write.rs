#![allow(unused)]
use tooldef::tool;

/// Charge a card.
#[tool(retries = 3, backoff = "1s")]
async fn charge(cents: u64) {}

fn main() {}
