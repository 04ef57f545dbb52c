use std::sync::Arc;

use tooldef::{Registry, tool, tools};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Args {
    order: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Parameters<T>(T);

/// Refund an order.
#[tool(title = "Refund", destructive)]
fn pattern(Parameters(Args { order }): Parameters<Args>) -> String {
    order
}

/// Refund an order.
#[tool]
fn named(#[arg(flatten)] args: Parameters<Args>) -> String {
    args.0.order
}

/// Refund an order.
#[tool]
fn nested(#[arg(rename = "args")] args: Parameters<Args>) -> String {
    args.0.order
}

struct Shop;

#[tool]
impl Shop {
    /// Start a stocktake.
    #[tool]
    async fn stocktake(self: &Arc<Self>) {
        drop(Arc::clone(self));
    }
}

pub fn registry() -> Registry {
    tools![pattern, named, nested].with(Shop)
}
