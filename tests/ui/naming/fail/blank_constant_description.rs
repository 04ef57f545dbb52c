#![allow(unused)]
use tooldef::tool;

const HELP: &str = "";

#[tool(description = HELP)]
fn ping() {}

fn main() {}
