#![allow(unused)]
use tooldef::{Registry, tool};

struct Db;
struct Shop;

#[tool]
impl Shop {
    /// Count rows.
    #[tool]
    fn count(&self, #[state] db: &Db) {}
}

fn registry() -> Registry<()> {
    Registry::new().with(Shop)
}

fn main() {}
