#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example(query = 5))]
pub fn search(query: String) {}

fn main() {}
