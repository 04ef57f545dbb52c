#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[arg(default = 500, range(min = 1, max = 100))] size: u32) {}

fn main() {}
