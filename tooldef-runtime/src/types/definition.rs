use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::Value;
use tooldef_schema::{CompiledSchema, InOrder, ResultSchema, ResultViolation};

/// What a model and a host are told about a tool. A clone is cheap.
///
/// It serialises as `name`, `description` and `input_schema`, then whichever of `title`,
/// `output_schema`, `read_only`, `idempotent`, `destructive`, `approval`, `deferred`, `tags` and
/// `examples` apply.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolDefinition(pub(crate) Arc<DefinitionInner>);

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct DefinitionInner {
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) title: Option<String>,
    pub(crate) description: String,
    pub(crate) input_schema: Schema,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<ResultSchema>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) read_only: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) idempotent: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) destructive: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) approval: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) deferred: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) examples: Vec<Value>,
    #[serde(skip)]
    pub(crate) is_always_visible: bool,
}

impl ToolDefinition {
    /// The name that the model calls, with any prefix.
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
        self.0.input_schema.0.json()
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
    &tool.0.input_schema.0
}

/// Checks `result` against the output schema of `tool`, if it has one.
pub fn check_result(tool: &ToolDefinition, result: &Value) -> Result<(), ResultViolation> {
    match &tool.0.output_schema {
        Some(schema) => schema.check(result),
        None => Ok(()),
    }
}

/// A compiled schema that is printed, compared and serialised as its JSON. Nothing changes it
/// after it is compiled, so a panic cannot leave it half changed.
pub(crate) struct Schema(pub(crate) AssertUnwindSafe<CompiledSchema>);

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.json().fmt(f)
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.0.json() == other.0.json()
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        InOrder::new(self.0.json(), self.0.order()).serialize(serializer)
    }
}
