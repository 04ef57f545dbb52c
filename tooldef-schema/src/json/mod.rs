//! Reads JSON text into a flat [`Document`], and decodes Rust values from it.
//!
//! The text is parsed once. The validator looks at the document in place, and a tool's arguments
//! are decoded from it, so a good call never builds a tree. Nothing here reads a schema: what a
//! refusal needs to know about one comes through a [`Guide`].

mod decode;
mod document;
mod exact;
mod flattened;
mod ignored;
mod key;
mod malformed;
mod mismatch;
mod parse;
mod reader;
mod violation;

pub use document::Document;
pub(crate) use document::{
    Budget, Child, Fate, Items, MAX_EXACT_FLOAT, Members, Node, Segment, Slot, Step, is_whole,
};
pub use exact::{exact_value, quote_long_integers};
pub(crate) use ignored::{Errors, Ignored, take_ignored};
pub use parse::{ParseError, discard};
pub(crate) use parse::{is_within_depth, literals, numbers, parse, read, serialise};
pub(crate) use violation::{Advice, Guide, QUOTE_IT, abridge, json, list, one_of};
pub use violation::{REDACTED, Violation, Violations};
