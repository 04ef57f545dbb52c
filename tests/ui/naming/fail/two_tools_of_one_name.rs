#![allow(unused)]
use tooldef::{Registry, tool, tools};

/// Search the orders.
#[tool(name = "search")]
fn search_orders() {}

/// Search the catalogue.
#[tool]
fn search() {}

fn registry() -> Registry<()> {
    tools![search_orders, search]
}

fn main() {}
