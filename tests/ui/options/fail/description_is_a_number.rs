#![allow(unused)]
use tooldef::tool;

#[tool(description = 7)]
fn ping() {}

fn main() {}
