#![allow(unused)]
use tooldef::tool;

struct Connection;

/// Refund an order.
#[tool]
async fn refund(#[transaction] db: &Connection) {}

fn main() {}
