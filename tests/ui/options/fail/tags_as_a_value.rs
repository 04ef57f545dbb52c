#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(tags = "billing")]
pub fn search() {}

fn main() {}
