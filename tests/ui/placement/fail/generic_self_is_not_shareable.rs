#![allow(unused)]
use tooldef::{Registry, tool};

struct Shelf<T>(Vec<T>);

#[tool]
impl<T> Shelf<T> {
    /// Count the articles.
    #[tool]
    async fn count(&self) -> usize {
        self.0.len()
    }
}

fn registry(shelf: Shelf<std::rc::Rc<u8>>) -> Registry<()> {
    Registry::new().with(shelf)
}

fn main() {}
