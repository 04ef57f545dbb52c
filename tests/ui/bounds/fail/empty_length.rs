#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool]
fn find(#[arg(length(min = 3, max = 2))] query: &str) {}

fn main() {}
