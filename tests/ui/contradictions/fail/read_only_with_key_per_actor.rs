#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(read_only, key_per_actor)]
pub fn search() {}

fn main() {}
