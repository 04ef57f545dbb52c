#![allow(unused)]
use tooldef::tool;

/// Resize a picture.
#[tool]
fn resize(größe: u32) {}

fn main() {}
