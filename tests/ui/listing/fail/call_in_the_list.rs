#![allow(unused)]
use tooldef::{Registry, tool, tools};

/// Ping.
#[tool]
fn ping() {}

fn registry() -> Registry<()> {
    tools![ping()]
}

fn main() {}
