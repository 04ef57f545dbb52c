#![allow(unused)]
use tooldef::{Plan, ToolError, tool};

fn check(cents: u64) -> Result<Plan<u64>, ToolError> {
    Ok(Plan::new(cents))
}

/// Refund an order.
#[tool]
async fn refund(cents: u64, #[plan(check(cents))] amount: &String) {}

fn main() {}
