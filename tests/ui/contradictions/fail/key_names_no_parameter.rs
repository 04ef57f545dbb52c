#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(idempotency_key(ordr))]
async fn refund(order: String) {}

fn main() {}
