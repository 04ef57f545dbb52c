#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool(read_only)]
impl Shop {
    /// Count the stock.
    #[tool]
    fn stock(&self) {}
}

fn main() {}
