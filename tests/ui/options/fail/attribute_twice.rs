#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(read_only)]
#[tool(timeout = "1s")]
fn ping() {}

fn main() {}
