#![allow(unused)]
use tooldef::tool;

/// Sort.
#[tool]
fn sort(values: &mut [u32]) {}

fn main() {}
