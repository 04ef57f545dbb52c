#![allow(unused)]
use tooldef::tool;

/// Plot.
#[tool]
fn plot(_: u8) {}

fn main() {}
