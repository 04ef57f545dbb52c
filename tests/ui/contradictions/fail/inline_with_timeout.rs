#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(inline, timeout = "1s")]
fn ping() {}

fn main() {}
