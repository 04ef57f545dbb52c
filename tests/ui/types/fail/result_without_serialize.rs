#![allow(unused)]
use tooldef::tool;

struct Secret;

/// Fetch.
#[tool]
fn fetch() -> Secret {
    Secret
}

fn main() {}
