#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool]
impl Shop {
    /// Count the stock.
    #[tool]
    fn stock(&self) {}

    /// Count it again.
    #[tool(name = "stock")]
    fn recount(&self) {}
}

fn main() {}
