#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[arg(default = 300)] size: u8) {}

fn main() {}
