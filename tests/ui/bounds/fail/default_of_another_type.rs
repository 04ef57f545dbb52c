#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[arg(default = "ten")] size: u32) {}

fn main() {}
