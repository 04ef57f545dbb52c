#![allow(unused)]
use tooldef::tool;

/// Echo.
#[tool]
fn echo<T>(value: T) {}

fn main() {}
