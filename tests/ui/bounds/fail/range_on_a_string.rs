#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool]
fn find(#[arg(range(min = 1))] query: String) {}

fn main() {}
