#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(idempotency_key = "refund")]
async fn refund(order: String) {}

fn main() {}
