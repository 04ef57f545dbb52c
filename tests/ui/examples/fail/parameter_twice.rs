#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example(query = "owl", query = "lark"))]
pub fn search(query: String) {}

fn main() {}
