#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(idempotency_key = "refund:{order}")]
async fn refund(#[arg(default)] order: String) {}

fn main() {}
