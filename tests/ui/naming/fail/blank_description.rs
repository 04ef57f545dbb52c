#![allow(unused)]
use tooldef::tool;

#[tool(description = " ")]
fn ping() {}

fn main() {}
