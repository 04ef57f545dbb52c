#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Args {
    order: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Parameters<T>(T);

/// Refund an order.
#[tool]
fn refund(args: Parameters<Args>) {}

fn main() {}
