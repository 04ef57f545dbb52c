#![allow(unused)]
use tooldef::tool;

/// Poke.
#[tool]
unsafe fn poke(at: u64) {}

fn main() {}
