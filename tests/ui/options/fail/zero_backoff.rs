#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(read_only, backoff = "0ms")]
fn ping() {}

fn main() {}
