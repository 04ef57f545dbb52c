#![allow(unused)]
use tooldef::tool;

#[tool]
pub mod billing {}

fn main() {}
