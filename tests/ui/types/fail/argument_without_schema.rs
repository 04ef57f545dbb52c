#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize)]
struct Point;

/// Draw.
#[tool]
fn draw(#[arg(length(min = 2))] line: &[Point]) {}

fn main() {}
