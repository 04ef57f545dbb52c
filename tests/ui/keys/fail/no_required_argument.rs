#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(order: Option<String>) {}

fn main() {}
