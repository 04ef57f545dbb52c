#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(idempotency_key = "refund:{order}:{order}")]
async fn refund(order: String, cents: u64) {}

fn main() {}
