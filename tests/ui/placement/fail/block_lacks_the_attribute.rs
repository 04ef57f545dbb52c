#![allow(unused)]
use tooldef::tool;

struct Shop;

impl Shop {
    /// Count the stock.
    #[tool]
    fn stock(&self, #[arg(length(min = 1))] sku: &str) {}
}

fn main() {}
