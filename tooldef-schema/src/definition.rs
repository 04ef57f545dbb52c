use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{CompiledSchema, InOrder, ResultSchema, ResultViolation};

/// What a model and a host are told about a tool. A clone is cheap.
///
/// It serialises as `name`, `description` and `input_schema`, then whichever of `title`,
/// `output_schema`, `read_only`, `idempotent`, `destructive`, `approval`, `deferred`, `tags` and
/// `examples` apply.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolDefinition(Arc<DefinitionParts>);

/// What a [`ToolDefinition`] is made of.
#[derive(Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the definition's methods explain each")]
pub struct DefinitionParts {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub description: String,
    pub input_schema: CompiledSchema,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<ResultSchema>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub idempotent: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub destructive: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub approval: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Value>,
    #[serde(skip)]
    pub is_always_visible: bool,
}

impl DefinitionParts {
    /// The definition with these parts.
    pub fn finish(self) -> ToolDefinition {
        ToolDefinition(Arc::new(self))
    }
}

impl ToolDefinition {
    /// The name that the model calls, with any prefix.
    #[inline]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// A name for people.
    pub fn title(&self) -> Option<&str> {
        self.0.title.as_deref()
    }

    /// What the tool does.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// The JSON Schema that the arguments are validated against. The limits of a 64-bit integer are
    /// left out, and still enforced.
    pub fn input_schema(&self) -> &Value {
        self.0.input_schema.json()
    }

    /// The JSON Schema of the result, where its type has one.
    pub fn output_schema(&self) -> Option<&Value> {
        self.0.output_schema.as_ref().map(ResultSchema::json)
    }

    /// Whether the tool changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.0.read_only
    }

    /// Whether the tool is safe to repeat. A read-only tool is.
    pub fn is_idempotent(&self) -> bool {
        self.0.idempotent
    }

    /// Whether the tool is marked as able to destroy something.
    pub fn is_destructive(&self) -> bool {
        self.0.destructive
    }

    /// Whether every call needs a person's yes.
    pub fn needs_approval(&self) -> bool {
        self.0.approval
    }

    /// Whether the tool can be called but is not listed, so that a model must search for it.
    pub fn is_deferred(&self) -> bool {
        self.0.deferred
    }

    /// Words by which a search or a session's filter can find the tool.
    pub fn tags(&self) -> &[String] {
        &self.0.tags
    }

    /// The arguments of some good calls. Each has passed the schema.
    pub fn examples(&self) -> &[Value] {
        &self.0.examples
    }
}

impl Serialize for ToolDefinition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

/// The compiled form of a tool's input schema.
#[inline]
pub fn compiled_schema(tool: &ToolDefinition) -> &CompiledSchema {
    &tool.0.input_schema
}

/// Whether `tool` has an output schema that does not compile.
pub fn has_broken_output_schema(tool: &ToolDefinition) -> bool {
    matches!(&tool.0.output_schema, Some(schema) if !schema.compiles())
}

/// Checks `result` against the output schema of `tool`, if it has one.
pub fn check_result(tool: &ToolDefinition, result: &Value) -> Result<(), ResultViolation> {
    match &tool.0.output_schema {
        Some(schema) => schema.check(result),
        None => Ok(()),
    }
}

/// Whether no session's filter may hide `tool`.
#[inline]
pub fn is_always_visible(tool: &ToolDefinition) -> bool {
    tool.0.is_always_visible
}

/// Refuses a name that some provider would.
pub fn check_name(name: &str) -> Result<(), &'static str> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if starts_well && is_plain && name.len() <= 64 {
        return Ok(());
    }
    Err(
        "providers refuse this name; use up to 64 ASCII letters, digits, `_` and `-`, \
         starting with a letter or `_`",
    )
}

/// Nothing changes it after it is compiled, so a panic cannot leave it half changed.
impl RefUnwindSafe for CompiledSchema {}

impl fmt::Debug for CompiledSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.json().fmt(f)
    }
}

impl PartialEq for CompiledSchema {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl Serialize for CompiledSchema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        InOrder::new(self.json(), self.order()).serialize(serializer)
    }
}
