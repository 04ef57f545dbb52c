#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool]
fn ping() -> impl Future<Output = u8> {
    async { 1 }
}

fn main() {}
