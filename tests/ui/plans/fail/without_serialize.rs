#![allow(unused)]
use tooldef::{Plan, ToolError, tool};

struct Refund;

fn check() -> Result<Plan<Refund>, ToolError> {
    Ok(Plan::new(Refund))
}

/// Refund an order.
#[tool]
async fn refund(#[plan(check())] refund: &Refund) {}

fn main() {}
