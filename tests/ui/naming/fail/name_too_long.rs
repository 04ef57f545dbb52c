#![allow(unused)]
use tooldef::tool;

/// Ping.
#[tool]
fn a_name_that_goes_on_and_on_until_no_provider_would_accept_it_any_more() {}

fn main() {}
