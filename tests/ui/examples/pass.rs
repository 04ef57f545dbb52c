use serde_json::json;
use tooldef::{Registry, tool, tools};

#[derive(serde::Deserialize, schemars::JsonSchema)]
enum Order {
    Newest,
}

/// Search.
#[tool(
    example(query = "owl"),
    example(query = "owl", limit = 255, words = ["barn"], order = json!("Newest"))
)]
fn search(query: String, limit: Option<u8>, #[arg(default)] words: Vec<String>, order: Option<Order>) {
    let _ = (query, limit, words, order);
}

pub fn registry() -> Registry {
    tools![search]
}
