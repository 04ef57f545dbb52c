#![allow(unused)]
use tooldef::tool;

/// Label a record.
#[tool]
fn tag(#[arg(pattern = "^[a-z]+$")] labels: &[String]) {}

fn main() {}
