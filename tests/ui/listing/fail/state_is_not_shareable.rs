#![allow(unused)]
use tooldef::{Registry, tool, tools};

/// Ping.
#[tool]
fn ping() {}

fn registry() -> Registry<std::cell::Cell<u8>> {
    tools![ping]
}

fn main() {}
