#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool]
impl Shop {
    /// Count the stock.
    fn stock(&self, #[arg(length(min = 1))] sku: &str) {}
}

fn main() {}
