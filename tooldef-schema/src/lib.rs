//! The schemas behind [`tooldef`](https://docs.rs/tooldef): deriving one from Rust types, reading
//! JSON, checking it against a schema, and explaining a refusal. All of it is synchronous.
//!
//! Depend on `tooldef` instead: this crate's own paths are not stable.

mod absent;
mod arguments;
mod check;
mod copies;
mod definition;
mod derive;
mod finite;
mod format;
mod input;
mod json;
mod limits;
mod order;
mod result;
pub mod walk;

pub use arguments::{Arguments, Repair, Repaired, Repairer, discard_arguments};
pub use check::{CompiledSchema, ExpectedTypes, Reading, Secrecy, Sent, ValidArguments};
pub use copies::Secrets;
pub use definition::{DefinitionParts, ToolDefinition, has_broken_output_schema};
pub use definition::{check_name, check_result, compiled_schema, is_always_visible};
pub use derive::{Echo, Equality, Parameter, output_schema};
pub use finite::first_non_finite;
pub use input::InputSchema;
pub use json::{Document, ParseError, REDACTED, Violation, Violations};
pub use json::{exact_value, quote_long_integers};
pub use jsonschema::JsonType;
pub use limits::Limits;
pub use order::{InOrder, PropertyOrder};
pub use result::{ResultSchema, ResultViolation, with_exponents};
