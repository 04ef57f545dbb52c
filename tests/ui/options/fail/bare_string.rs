#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool("ping")]
fn ping() {}

fn main() {}
