#![allow(unused)]
use tooldef::tool;

/// Copy a file.
#[tool]
fn copy(path: String, #[arg(rename = "path")] target: String) {}

fn main() {}
