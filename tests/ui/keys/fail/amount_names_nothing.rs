#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(spends(refunds = cent))]
async fn refund(order: String, cents: u64) {}

fn main() {}
