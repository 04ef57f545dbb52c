//! The stores: their contract, a model of the keys' rules, and the faults that they must survive.
//!
//! SQLite and PostgreSQL are tested with both features on, and PostgreSQL only beside a server:
//!
//!     .ci/postgres cargo test --workspace --features sqlite,postgres --test stores

mod contract;
#[cfg(all(feature = "sqlite", feature = "postgres"))]
mod durable;
mod model;
mod shop;
mod slow;
