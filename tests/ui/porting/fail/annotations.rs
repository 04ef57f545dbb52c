#![allow(unused)]
use tooldef::tool;

/// Count the stock.
#[tool(annotations(title = "Stock", read_only_hint = true, open_world_hint = false))]
fn count() {}

fn main() {}
