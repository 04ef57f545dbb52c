#![allow(unused)]
use tooldef::tool;

struct Connection;

/// Refund an order.
#[tool]
async fn refund(#[transaction] a: &mut Connection, #[transaction] b: &mut Connection) {}

fn main() {}
