#![allow(unused)]
use tooldef::tool;

/// Plot.
#[tool]
fn plot((x, y): (u8, u8)) {}

fn main() {}
