#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Query {
    pub words: String,
}

/// Search.
#[tool(idempotency_key = "search:{query}")]
pub fn search(#[arg(flatten)] query: Query) {}

fn main() {}
