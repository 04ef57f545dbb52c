#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(timeout = "2 minutes")]
fn ping() {}

fn main() {}
