#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example(query = "owl", limit = "five"))]
pub fn search(query: String, limit: Option<u32>) {}

fn main() {}
