#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example(limit = 5))]
pub fn search(query: String, limit: Option<u32>) {}

fn main() {}
