#![allow(unused)]
use tooldef::Registry;

struct Shop;

fn registry() -> Registry<()> {
    Registry::new().with(Shop)
}

fn main() {}
