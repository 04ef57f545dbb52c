#![allow(unused)]
use tooldef::tool;

/// Echo.
#[tool]
fn echo(text: impl AsRef<str>) {}

fn main() {}
