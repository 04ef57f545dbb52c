#![allow(unused)]
use tooldef::{Plan, ToolError, tool};

/// Refund an order.
#[tool]
async fn refund(cents: u64, #[plan(Plan::new(cents))] amount: &u64) {}

fn main() {}
