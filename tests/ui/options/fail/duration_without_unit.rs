#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(timeout = "30")]
fn ping() {}

fn main() {}
