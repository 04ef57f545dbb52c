#![deny(dead_code)]
use tooldef::tool;

/// Ping.
#[tool]
fn ping() {}

fn main() {}
