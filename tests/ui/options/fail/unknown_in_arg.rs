#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[arg(defualt = 20)] size: u32) {}

fn main() {}
