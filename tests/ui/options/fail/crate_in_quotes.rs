#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(crate = "tooldef")]
fn ping() {}

fn main() {}
