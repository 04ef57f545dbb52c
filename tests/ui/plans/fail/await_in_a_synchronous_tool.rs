#![allow(unused)]
use tooldef::{Plan, ToolError, tool};

async fn check(cents: u64) -> Result<Plan<u64>, ToolError> {
    Ok(Plan::new(cents))
}

/// Refund an order.
#[tool]
fn refund(cents: u64, #[plan(check(cents).await)] amount: &u64) {}

fn main() {}
