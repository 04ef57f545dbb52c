#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool]
impl Default for Shop {
    /// Open a shop.
    #[tool]
    fn default() -> Self {
        Shop
    }
}

fn main() {}
