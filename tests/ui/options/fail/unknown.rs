#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(cache = true)]
fn ping() {}

fn main() {}
