#![allow(unused)]
use tooldef::tool;

struct Db;

/// Refund an order.
#[tool(idempotency_key = "refund:{db}")]
async fn refund(#[state] db: &Db, order: String) {}

fn main() {}
