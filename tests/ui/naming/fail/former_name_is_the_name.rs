#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(former_name = "search")]
pub fn search() {}

fn main() {}
