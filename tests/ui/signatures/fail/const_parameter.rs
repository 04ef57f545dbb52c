#![allow(unused)]
use tooldef::tool;

/// Sum.
#[tool]
fn sum<const N: usize>(values: [u8; N]) {}

fn main() {}
