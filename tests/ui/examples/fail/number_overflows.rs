#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example(limit = 300))]
pub fn search(limit: u8) {}

fn main() {}
