#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool]
fn find(#[arg(length(min = -1))] query: &str) {}

fn main() {}
