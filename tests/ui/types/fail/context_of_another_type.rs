#![allow(unused)]
use tooldef::tool;

struct Db;

/// Count rows.
#[tool]
fn count(#[context] db: &Db) {}

fn main() {}
