#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(read_only)]
pub fn search(#[arg(flatten)] query: String) {}

fn main() {}
