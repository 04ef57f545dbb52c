#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example(qeury = "owl"))]
pub fn search(query: String) {}

fn main() {}
