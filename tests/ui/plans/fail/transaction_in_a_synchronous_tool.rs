#![allow(unused)]
use tooldef::tool;

struct Connection;

/// Refund an order.
#[tool]
fn refund(#[transaction] db: &mut Connection) {}

fn main() {}
