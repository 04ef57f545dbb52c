#![allow(unused)]
use tooldef::tool;

struct Secret;

/// Fetch.
#[tool]
async fn fetch() -> std::io::Result<Secret> {
    Ok(Secret)
}

fn main() {}
