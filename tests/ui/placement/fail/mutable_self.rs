#![allow(unused)]
use tooldef::tool;

struct Counter(u8);

#[tool]
impl Counter {
    /// Count up.
    #[tool]
    fn up(&mut self) {}
}

fn main() {}
