#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(timeout = "0s")]
fn ping() {}

fn main() {}
