#![allow(unused)]
use tooldef::tool;

const FREEZING: f32 = 0.0;

/// Set the temperature.
#[tool]
fn heat(#[arg(range(min = FREEZING, max = -5.5))] celsius: f32) {}

fn main() {}
