#![allow(unused)]
use tooldef::tool;

/// Charge a card.
#[tool]
fn charge(#[idempotency_key] key: &str) {}

fn main() {}
