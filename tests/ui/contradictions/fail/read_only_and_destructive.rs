#![allow(unused)]
use tooldef::tool;

/// Wipe a disk.
#[tool(read_only, destructive)]
fn wipe() {}

fn main() {}
