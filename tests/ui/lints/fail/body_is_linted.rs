#![deny(unused_variables, unused_must_use)]
use tooldef::tool;

/// Remove a file.
#[tool]
async fn remove(path: &str, force: bool) {
    std::fs::remove_file(path);
}

fn main() {}
