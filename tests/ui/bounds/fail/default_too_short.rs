#![allow(unused)]
use tooldef::tool;

/// Translate.
#[tool]
fn translate(#[arg(default = "é", length(min = 2))] language: &str) {}

fn main() {}
