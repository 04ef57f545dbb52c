#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Query {
    pub words: String,
}

/// Search.
#[tool]
pub fn search(#[arg(flatten, rename = "q")] query: Query) {}

fn main() {}
