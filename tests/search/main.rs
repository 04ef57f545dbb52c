//! Search among many tools, and calls of those that are found.
#![cfg(feature = "search")]

mod agent;
mod deferred;
mod index;
mod shop;
#[path = "../providers/wire.rs"]
mod wire;
