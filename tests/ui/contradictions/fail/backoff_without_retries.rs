#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(read_only, retries = 0, backoff = "1s")]
async fn ping() {}

fn main() {}
