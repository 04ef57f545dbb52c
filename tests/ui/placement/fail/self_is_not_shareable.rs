#![allow(unused)]
use tooldef::tool;

struct Counter(std::rc::Rc<u8>);

#[tool]
impl Counter {
    /// Read the count.
    #[tool]
    async fn read(&self) -> u8 {
        *self.0
    }
}

fn main() {}
