#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(idempotency_key())]
async fn refund(order: String) {}

fn main() {}
