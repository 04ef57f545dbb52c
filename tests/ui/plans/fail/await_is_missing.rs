#![allow(unused)]
use tooldef::{Plan, ToolError, tool};

async fn check(cents: u64) -> Result<Plan<u64>, ToolError> {
    Ok(Plan::new(cents))
}

/// Refund an order.
#[tool]
async fn refund(cents: u64, #[plan(check(cents))] amount: &u64) {}

fn main() {}
