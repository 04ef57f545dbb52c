#![allow(unused)]
use tooldef::tool;

/// Search.
#[tool(example(words = [true, false]))]
pub fn search(words: Vec<String>) {}

fn main() {}
