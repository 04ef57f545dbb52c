#![allow(unused)]
use tooldef::{Registry, tool, tools};

/// Echo.
#[tool(name = "")]
fn echo<T>(
    /// Anything.
    #[arg(rename = "text")]
    value: T,
) -> T {
    value
}

/// Ping.
#[tool(name = 1)]
fn ping() {}

fn registry() -> Registry<()> {
    let _: u8 = echo(1);
    tools![echo, ping]
}

fn main() {}
