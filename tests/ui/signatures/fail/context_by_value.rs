#![allow(unused)]
use tooldef::tool;

/// Work.
#[tool]
fn work(#[context] context: tooldef::Context) {}

fn main() {}
