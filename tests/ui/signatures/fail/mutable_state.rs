#![allow(unused)]
use tooldef::tool;

struct Db;

/// Add a row.
#[tool]
fn insert(#[state] db: &mut Db) {}

fn main() {}
