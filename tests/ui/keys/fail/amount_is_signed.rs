#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(spends(refunds = cents))]
async fn refund(cents: i64) {}

fn main() {}
