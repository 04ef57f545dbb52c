#![allow(unused)]
use tooldef::tool;

/// Count the stock.
#[tool(output_schema = schema())]
fn count() {}

fn main() {}
