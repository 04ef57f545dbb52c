#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[arg(default = 5, range(min = 10, max = 1))] size: u32) {}

fn main() {}
