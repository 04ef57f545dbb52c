#![allow(unused)]
use tooldef::tool;

struct Db;

/// Count rows.
#[tool]
fn count(#[state] db: std::sync::Arc<Db>) {}

fn main() {}
