#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(former_name = "find orders")]
pub fn search() {}

fn main() {}
