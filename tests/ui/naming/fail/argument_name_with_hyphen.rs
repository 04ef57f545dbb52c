#![allow(unused)]
use tooldef::tool;

/// Find an order.
#[tool]
fn find(#[arg(rename = "order-id")] id: u64) {}

fn main() {}
