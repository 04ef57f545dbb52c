#![allow(unused)]
use tooldef::tool;

struct Point;

/// Plot.
#[tool]
async fn plot(at: Point) {}

fn main() {}
