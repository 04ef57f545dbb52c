#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(spends(refunds = cents, refunds = 1))]
async fn refund(order: String, cents: u64) {}

fn main() {}
