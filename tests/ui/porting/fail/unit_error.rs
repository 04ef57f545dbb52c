#![allow(unused)]
use tooldef::tool;

/// Count the stock.
#[tool]
fn count() -> Result<u8, ()> {
    Ok(1)
}

fn main() {}
