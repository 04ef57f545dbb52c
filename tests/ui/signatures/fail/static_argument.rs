#![allow(unused)]
use tooldef::tool;

/// Echo.
#[tool]
fn echo(text: Option<&'static str>) {}

fn main() {}
