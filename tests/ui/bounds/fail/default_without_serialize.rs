#![allow(unused)]
use tooldef::tool;

#[derive(serde::Deserialize, schemars::JsonSchema)]
enum Side {
    Port,
}

/// Turn.
#[tool]
fn turn(#[arg(default = Side::Port)] side: Side) {}

fn main() {}
