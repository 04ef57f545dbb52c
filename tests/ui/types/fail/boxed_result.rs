#![allow(unused)]
use tooldef::tool;

/// Fail.
#[tool]
fn fail() -> Box<Result<u8, String>> {
    Box::new(Err("no".into()))
}

fn main() {}
