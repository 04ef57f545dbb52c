#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example(db = "orders"))]
pub fn search(#[state] db: &String) {}

fn main() {}
