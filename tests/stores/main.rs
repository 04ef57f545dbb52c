//! The stores: their contract, a model of the keys' rules, and the faults that they must survive.
//!
//! The durable stores are tested with all their features on. The tests that need PostgreSQL are
//! ignored unless they are asked for:
//!
//!     .ci/postgres cargo test --workspace --all-features --test stores -- --include-ignored

mod contract;
#[cfg(all(feature = "sqlite", feature = "postgres", feature = "sqlx09"))]
mod durable;
mod memory;
mod model;
#[cfg_attr(
    not(all(feature = "sqlite", feature = "postgres", feature = "sqlx09")),
    expect(dead_code, reason = "the durable stores' tests use the rest")
)]
mod rows;
mod shop;
mod slow;
