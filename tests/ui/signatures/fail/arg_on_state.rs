#![allow(unused)]
use tooldef::tool;

/// Count rows.
#[tool]
fn count(#[state] #[arg(default = 1)] rows: &u32) {}

fn main() {}
