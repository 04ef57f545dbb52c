//! Derived Rust types as arguments and results: the schemas they get, and what those let through.

#[macro_use]
mod harness;
#[macro_use]
mod random;

mod attributes;
mod catalogue;
mod dates;
mod decimals;
mod mutation;
mod patches;
mod properties;
mod published;
mod refusals;
mod sensitive;
