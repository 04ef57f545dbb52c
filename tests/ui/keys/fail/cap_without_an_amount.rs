#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(spends(refunds))]
async fn refund(order: String, cents: u64) {}

fn main() {}
