#![allow(unused)]
use tooldef::{Registry, tools};

struct Shop;

fn registry() -> Registry<()> {
    tools![Shop]
}

fn main() {}
