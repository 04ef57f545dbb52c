#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool]
impl Shop {
    /// Refund an order.
    #[tool(group = billing)]
    fn refund(&self) {}
}

fn main() {}
