#![allow(unused)]
use tooldef::tool;

/// List a page.
#[tool]
fn page(#[cfg(false)] mode: u32, #[cfg_attr(true, arg(range(min = 2, max = 1)))] size: u32) {}

fn main() {}
