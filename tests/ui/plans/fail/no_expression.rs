#![allow(unused)]
use tooldef::{Plan, ToolError, tool};

fn check(cents: u64) -> Result<Plan<u64>, ToolError> {
    Ok(Plan::new(cents))
}

/// Refund an order.
#[tool]
async fn refund(cents: u64, #[plan] amount: &u64) {}

fn main() {}
