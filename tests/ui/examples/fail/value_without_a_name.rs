#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example("owl"))]
pub fn search(query: String) {}

fn main() {}
