#![allow(unused)]
use tooldef::{Registry, tool, tools};

struct Db;

/// Count rows.
#[tool]
fn count(#[state] db: &Db) {}

fn registry() -> Registry<()> {
    tools![count]
}

fn main() {}
