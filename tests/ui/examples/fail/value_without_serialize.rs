#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub enum Order {
    Newest,
}

/// Search.
#[tool(example(order = Order::Newest))]
pub fn search(order: Order) {}

fn main() {}
