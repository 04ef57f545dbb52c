#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Args {
    order: String,
}

struct Json<T>(T);

/// Refund an order.
#[tool]
fn refund(order: String) -> Json<Args> {
    Json(Args { order })
}

fn main() {}
