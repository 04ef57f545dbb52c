#![allow(unused)]
use tooldef::tool;

#[tool]
fn ping() {}

fn main() {}
