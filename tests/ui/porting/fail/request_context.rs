#![allow(unused)]
use tooldef::tool;

struct RoleServer;
struct RequestContext<R>(R);

/// Count the stock.
#[tool]
async fn count(context: RequestContext<RoleServer>) {}

fn main() {}
