#![allow(unused)]
use tooldef::tool;

struct Db;

/// Count rows.
#[tool]
fn count(#[stat] db: &Db) {}

fn main() {}
