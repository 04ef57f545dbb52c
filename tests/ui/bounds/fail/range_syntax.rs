#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[arg(range(1..=100))] size: u32) {}

fn main() {}
