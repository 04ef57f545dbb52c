#![allow(unused)]
use tooldef::tool;

struct Card;

#[tool(name = "charge card", retries = 3)]
async fn charge(card: Card, #[arg(range(min = 9, max = 1))] cents: u64) {}

fn main() {}
