#![allow(unused)]
use tooldef::{Registry, tool};

struct Counter(u8);

#[tool]
impl Counter {
    /// Count up.
    #[tool]
    fn up(&mut self, #[arg(default = 1)] by: u8) {}
}

fn registry() -> Registry<()> {
    Counter(0).up(1);
    Registry::new().with(Counter(0))
}

fn main() {}
