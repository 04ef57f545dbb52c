#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
pub enum Order {
    Newest,
}

/// Search.
#[tool(example(order = "Newest"))]
pub fn search(order: Order) {}

fn main() {}
