#![allow(unused)]
use tooldef::tool;

const MOST: &str = "100";

/// List a page.
#[tool]
fn page(#[arg(range(max = MOST))] size: u32) {}

fn main() {}
