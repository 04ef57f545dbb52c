#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(timeout = "1s", timeout = "2s")]
fn ping() {}

fn main() {}
