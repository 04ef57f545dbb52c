#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool]
impl Shop {
    fn stock(&self) {}
}

fn main() {}
