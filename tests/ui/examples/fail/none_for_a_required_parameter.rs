#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example(query = None))]
pub fn search(query: String) {}

fn main() {}
