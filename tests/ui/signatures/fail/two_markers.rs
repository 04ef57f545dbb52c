#![allow(unused)]
use tooldef::tool;

/// Work.
#[tool]
fn work(#[context] #[state] context: &tooldef::Context) {}

fn main() {}
