use std::sync::Arc;

use tooldef::{Registry, tool};

struct Shop;

#[tool]
impl Shop {
    /// Count the stock.
    #[tooldef::tool]
    async fn stock(self: &Arc<Self>) -> usize {
        Arc::strong_count(self)
    }
}

struct Closed;

#[tool]
impl Closed {
    /// Compiled out.
    #[cfg(false)]
    #[tool]
    fn gone(&self) {}
}

pub fn registry() -> Registry {
    Registry::new().with(Shop).with(Closed)
}
