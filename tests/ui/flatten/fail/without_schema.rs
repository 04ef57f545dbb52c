#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize)]
pub struct Query {
    pub words: String,
}

/// Search.
#[tool]
pub fn search(#[arg(flatten)] query: Query) {}

fn main() {}
