#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Args {
    order: String,
}

/// Refund an order.
#[tool]
fn refund(Args { order }: Args) {}

fn main() {}
