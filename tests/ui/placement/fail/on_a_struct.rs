#![allow(unused)]
use tooldef::tool;

/// Not a function.
#[tool]
struct Thing;

fn main() {}
