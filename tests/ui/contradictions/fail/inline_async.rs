#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(inline)]
async fn ping() {}

fn main() {}
