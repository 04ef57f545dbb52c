//! From a call's argument text to Rust values: parse, normalise, validate, explain, decode.
//!
//! The text is parsed once, into a flat [`Document`]. `jsonschema` gives its verdict on that
//! document in place, and the handler's arguments are decoded from it. Only whole floats, nulls
//! and refusals need more, and get it from a walk over the schema's [`shape`].

mod choose;
mod compile;
mod contract;
mod decode;
mod describe;
mod document;
mod explain;
mod flattened;
mod instance;
mod judge;
mod key;
mod malformed;
mod mismatch;
mod normalise;
mod parse;
mod pattern;
mod reader;
mod shape;

pub use contract::CompiledSchema;
pub use document::Document;
pub use explain::{Violation, Violations};
pub use parse::{ParseError, discard, parse_text, parse_value};
