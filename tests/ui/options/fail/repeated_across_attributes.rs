#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[arg(default = 1)] #[arg(default = 2)] size: u32) {}

fn main() {}
