use std::sync::OnceLock;

use serde_json::Value;

use super::Reading;
use crate::{Document, ToolDefinition, compiled_schema};

/// Arguments that have passed their schema.
pub struct ValidArguments {
    /// As they were sent.
    pub document: Document,
    /// Made only for a call whose values are asked for.
    reading: OnceLock<Box<Reading>>,
}

impl ValidArguments {
    /// Takes a `document` that the tool's schema has validated.
    #[inline]
    pub fn new(document: Document) -> Self {
        Self {
            document,
            reading: OnceLock::new(),
        }
    }

    /// What they mean to the body of `tool`.
    pub fn reading(&self, tool: &ToolDefinition) -> &Reading {
        self.reading
            .get_or_init(|| Box::new(Reading::new(compiled_schema(tool))))
    }

    /// The arguments as the body will get them. A call that is sent with these gets the same.
    pub fn values(&self, tool: &ToolDefinition) -> &Value {
        self.reading(tool)
            .values(compiled_schema(tool), &self.document)
    }

    /// The one spelling of the arguments, of which keys are made. It need not be valid. It lacks an
    /// omitted default that is new each time, such as a random id, which [`Self::values`] has.
    pub fn canonical(&self, tool: &ToolDefinition) -> &Value {
        self.reading(tool)
            .canonical(compiled_schema(tool), &self.document)
    }

    /// What the body is decoded from, so that it gets the defaults that others were shown.
    #[inline]
    pub fn for_body(&self, tool: &ToolDefinition) -> &Document {
        match self.reading.get() {
            Some(reading) => reading.document(compiled_schema(tool), &self.document),
            None => &self.document,
        }
    }
}
