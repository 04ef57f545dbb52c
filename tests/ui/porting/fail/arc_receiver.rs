#![allow(unused)]
use tooldef::tool;

struct Shop;

#[tool]
impl Shop {
    /// Start a stocktake.
    #[tool]
    async fn stocktake(self: std::sync::Arc<Self>) {}
}

fn main() {}
