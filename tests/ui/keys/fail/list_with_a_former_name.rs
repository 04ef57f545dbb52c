#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(idempotency_key(order), former_name = "repay")]
async fn refund(order: String, cents: u64) {}

fn main() {}
