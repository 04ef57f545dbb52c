#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[arg(default = 1.5)] size: u8) {}

fn main() {}
