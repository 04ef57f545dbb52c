#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(idempotant, retries = 3)]
fn ping() {}

fn main() {}
