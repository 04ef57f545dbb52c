#![allow(unused)]
use tooldef::tool;

/// Report the status.
#[tool(name = "get status")]
fn status() {}

fn main() {}
