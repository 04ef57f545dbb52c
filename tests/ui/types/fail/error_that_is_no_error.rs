#![allow(unused)]
use tooldef::tool;

#[derive(serde::Serialize)]
struct Oops;

/// Fail.
#[tool]
fn fail() -> Result<u8, Oops> {
    Err(Oops)
}

fn main() {}
