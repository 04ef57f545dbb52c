#![allow(unused)]
use tooldef::tool;

type Size = Option<u32>;

/// List a page.
#[tool]
fn page(#[arg(length(max = 100))] size: Size) {}

fn main() {}
