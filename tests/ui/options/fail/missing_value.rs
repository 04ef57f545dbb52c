#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(name, timeout = )]
fn ping() {}

fn main() {}
