#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool]
impl Shop {
    /// Close the shop.
    #[tool]
    fn close(self) {}
}

fn main() {}
