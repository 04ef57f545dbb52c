#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool(group = "billing")]
impl Shop {
    /// Refund an order.
    #[tool]
    fn refund(&self) {}
}

fn main() {}
