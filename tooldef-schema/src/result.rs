//! Checks a result against its tool's output schema.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::OnceLock;

use jsonschema::Validator;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::walk;

/// A tool's output schema. It is printed, compared and serialised as its JSON.
pub struct ResultSchema {
    json: Value,
    /// Compiled when it is first needed, since most hosts never check a result. A schema that does
    /// not compile forbids nothing.
    validator: AssertUnwindSafe<OnceLock<Option<Validator>>>,
}

/// The first place where a result breaks its schema.
#[derive(Debug)]
pub struct ResultViolation {
    /// A JSON Pointer.
    pub path: String,
    reason: String,
}

impl ResultSchema {
    /// Compiles nothing yet.
    pub fn new(json: Value) -> Self {
        let validator = AssertUnwindSafe(OnceLock::new());
        Self { json, validator }
    }

    /// The schema as it was given.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Whether it is a schema at all.
    pub fn compiles(&self) -> bool {
        self.validator().is_some()
    }

    fn validator(&self) -> Option<&Validator> {
        self.validator
            .get_or_init(|| {
                jsonschema::options()
                    .offline()
                    .should_validate_formats(false)
                    .build(&with_exponents(&self.json))
                    .ok()
            })
            .as_ref()
    }

    /// Formats are not checked.
    ///
    /// # Errors
    ///
    /// `result` breaks the schema.
    pub fn check(&self, result: &Value) -> Result<(), ResultViolation> {
        let Some(validator) = self.validator() else {
            return Ok(());
        };
        validator.validate(result).map_err(|error| ResultViolation {
            path: error.instance_path().to_string(),
            reason: error.masked().to_string(),
        })
    }
}

/// schemars says that a decimal is written without an exponent, but a `BigDecimal` writes `1E-7`.
/// This gives an output schema that allows that.
pub fn with_exponents(schema: &Value) -> Value {
    let mut schema = schema.clone();
    walk::for_each_mut(&mut schema, |schema| {
        if let Some(pattern) = schema.get_mut("pattern")
            && pattern == r"^-?\d+(\.\d+)?$"
        {
            *pattern = r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$".into();
        }
    });
    schema
}

impl fmt::Display for ResultViolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "at {}, ", self.path)?;
        }
        f.write_str(&self.reason)
    }
}

impl fmt::Debug for ResultSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.json.fmt(f)
    }
}

impl PartialEq for ResultSchema {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl Serialize for ResultSchema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}
