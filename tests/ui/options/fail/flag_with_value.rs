#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(read_only = true)]
fn ping() {}

fn main() {}
