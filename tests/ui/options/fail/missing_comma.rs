#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(read_only approval)]
fn ping() {}

fn main() {}
