//! Holds a [`Document`](crate::Document) against a schema, and explains a refusal.
//!
//! `jsonschema` gives the verdict. Everything else that depends on which part of the schema applies
//! to which value works on the schema's [`graph`]: normalising, explaining, decimals, canonical
//! spellings, secrets and lenient repair.

mod build;
mod canonical;
mod compiled;
mod cost;
mod decoded;
mod describe;
mod exact;
mod expected;
mod graph;
mod guide;
mod instance;
mod legacy_pattern;
mod map_keys;
mod matcher;
mod normalise;
mod published;
mod reading;
mod sensitive;
mod untagged;
mod valid;
mod validator;

pub use compiled::CompiledSchema;
pub use expected::{ExpectedTypes, Sent};
pub use reading::Reading;
pub use sensitive::Secrecy;
pub use valid::ValidArguments;
