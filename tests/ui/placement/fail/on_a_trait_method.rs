#![allow(unused)]
use tooldef::tool;

trait Shop {
    /// Count the stock.
    #[tool]
    fn stock(&self);
}

fn main() {}
