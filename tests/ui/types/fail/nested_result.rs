#![allow(unused)]
use tooldef::tool;

/// Fail.
#[tool]
fn fail() -> Result<Result<u8, String>, String> {
    Ok(Err("no".into()))
}

fn main() {}
