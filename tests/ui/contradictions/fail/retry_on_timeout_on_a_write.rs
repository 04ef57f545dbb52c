#![allow(unused)]
use tooldef::tool;

/// Charge a card.
#[tool(retry_on_timeout)]
async fn charge(cents: u64) {}

fn main() {}
