#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool]
impl Shop {
    /// Count the stock.
    #[tool(crate = tooldef)]
    fn stock(&self) {}
}

fn main() {}
