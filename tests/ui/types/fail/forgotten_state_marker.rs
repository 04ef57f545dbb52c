#![allow(unused)]
use tooldef::tool;

struct Db;

/// Count rows.
#[tool]
fn count(db: &Db) {}

fn main() {}
