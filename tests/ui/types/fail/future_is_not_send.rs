#![allow(unused)]
use tooldef::tool;

/// Count.
#[tool]
async fn count() -> u8 {
    let count = std::rc::Rc::new(1);
    std::future::ready(()).await;
    *count
}

fn main() {}
