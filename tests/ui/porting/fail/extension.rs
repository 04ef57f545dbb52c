#![allow(unused)]
use tooldef::tool;

struct Extension<T>(T);

/// Count the stock.
#[tool]
async fn count(Extension(user): Extension<String>) {}

fn main() {}
