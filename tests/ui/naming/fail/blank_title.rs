#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool(title = "")]
fn ping() {}

fn main() {}
