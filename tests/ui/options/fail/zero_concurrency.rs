#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(concurrency = 0)]
fn ping() {}

fn main() {}
