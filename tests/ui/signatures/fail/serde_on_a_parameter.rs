#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[serde(default)] size: u32) {}

fn main() {}
