#![allow(unused)]
use tooldef::tool;

/// Refund an order.
#[tool(idempotency_key = "refund:{order}", resend_within = "12h")]
async fn refund(order: String, cents: u64) {}

fn main() {}
