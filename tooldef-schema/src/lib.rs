//! The schemas behind [`tooldef`](https://docs.rs/tooldef): deriving one from Rust types, reading
//! JSON, checking it against a schema, and explaining a refusal. All of it is synchronous.
//!
//! Depend on `tooldef` instead. Nothing in this crate is stable.

mod absent;
mod check;
mod copies;
mod derive;
mod format;
mod input;
mod json;
mod order;
mod result;
pub mod walk;

pub use check::{CompiledSchema, ExpectedTypes, Reading, Secrecy, Sent};
pub use copies::Secrets;
pub use derive::{Echo, Equality, Parameter, output_schema};
pub use input::InputSchema;
pub use json::{Document, ParseError, REDACTED, Violation, Violations, discard, exact_value};
pub use jsonschema::JsonType;
pub use order::{InOrder, PropertyOrder};
pub use result::{ResultSchema, ResultViolation, with_exponents};

/// How much JSON is read, and how much is said about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The size of the text.
    pub argument_bytes: usize,
    /// How deeply arrays and objects may nest.
    pub depth: usize,
    /// How many violations one refusal lists.
    pub violations: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            argument_bytes: 4 << 20,
            depth: 64,
            violations: 20,
        }
    }
}
