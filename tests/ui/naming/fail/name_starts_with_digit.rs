#![allow(unused)]
use tooldef::tool;

/// Ask for a second factor.
#[tool(name = "2fa")]
fn second_factor() {}

fn main() {}
