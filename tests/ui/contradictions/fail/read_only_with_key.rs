#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(read_only, idempotency_key)]
fn ping() {}

fn main() {}
