#![allow(unused)]
use tooldef::tool;

const MAX: &str = "100";

/// List a page.
#[tool]
fn page(#[arg(range(max = MAX))] size: u32) {}

fn main() {}
