#![allow(unused)]
use tooldef::{Plan, ToolError, tool};

fn check(cents: u64) -> Result<u64, ToolError> {
    Ok(cents)
}

/// Refund an order.
#[tool]
async fn refund(cents: u64, #[plan(check(cents))] amount: &u64) {}

fn main() {}
