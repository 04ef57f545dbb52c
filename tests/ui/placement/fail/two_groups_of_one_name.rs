#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool(group = billing)]
impl Shop {
    /// Refund an order.
    #[tool]
    fn refund(&self) {}
}

#[tool(group = billing)]
impl Shop {
    /// Send an invoice.
    #[tool]
    fn invoice(&self) {}
}

fn main() {}
