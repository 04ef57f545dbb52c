#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(read_only, retries = "3")]
fn ping() {}

fn main() {}
