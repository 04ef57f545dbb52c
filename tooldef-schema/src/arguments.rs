//! A call's arguments before they are read, and what a repairer makes of them.

use std::fmt;

use serde_json::Value;

use crate::json::discard;
use crate::{CompiledSchema, Document, Limits, ParseError, ToolDefinition};

/// A call's arguments, as the provider delivered them.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum Arguments {
    /// The text that the model wrote. Prefer it: a parsed value has lost any repeated key.
    Text(String),
    /// A value that was already parsed.
    Value(Value),
}

/// Shows no value. Until the call has reached its tool, nobody knows which of them are sensitive.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "Text({} bytes)", text.len()),
            Self::Value(_) => f.write_str("Value(..)"),
        }
    }
}

impl From<String> for Arguments {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Arguments {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&String> for Arguments {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<Value> for Arguments {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

/// Drops arguments that were not parsed, and so may nest too deeply for a plain drop.
pub fn discard_arguments(arguments: Arguments) {
    if let Arguments::Value(value) = arguments {
        discard(value);
    }
}

impl CompiledSchema {
    /// Reads `arguments`, within the limits.
    #[inline]
    pub fn parse(&self, arguments: Arguments, limits: &Limits) -> Result<Document, ParseError> {
        match arguments {
            Arguments::Text(text) => self.parse_text(text, limits),
            Arguments::Value(value) => self.parse_value(value, limits),
        }
    }

    /// Says why a call with these arguments would be refused, if it would.
    pub fn check_example(&self, example: &Value, limits: &Limits) -> Result<(), String> {
        let validated = match self.parse_value(example.clone(), limits) {
            Ok(mut document) => self.validate(&mut document, limits),
            Err(ParseError::Invalid(violations)) => Err(violations),
            Err(ParseError::Malformed(cause) | ParseError::TooLarge(cause)) => return Err(cause),
        };
        validated.map_err(|mut violations| violations.take_clauses())
    }
}

/// Offers other arguments in place of refused ones.
pub type Repairer =
    Box<dyn Fn(&ToolDefinition, &Arguments, &Limits) -> Option<Repaired> + Send + Sync>;

/// One change that a repairer (`DispatcherBuilder::repair`) made to a call's arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repair {
    path: String,
    description: String,
}

impl Repair {
    /// A change at the JSON Pointer `path`.
    pub fn new(path: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            description: description.into(),
        }
    }

    /// A JSON Pointer to what was changed.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What was done.
    pub fn description(&self) -> &str {
        &self.description
    }
}

/// What a repairer (`DispatcherBuilder::repair`) offers in place of refused arguments.
#[derive(Clone, Debug)]
pub struct Repaired {
    #[doc(hidden)]
    pub arguments: Arguments,
    #[doc(hidden)]
    pub repairs: Vec<Repair>,
}

impl Repaired {
    /// New arguments, to be parsed and validated like any others, and the changes that led to them.
    pub fn new(arguments: impl Into<Arguments>, repairs: Vec<Repair>) -> Self {
        Self {
            arguments: arguments.into(),
            repairs,
        }
    }
}
