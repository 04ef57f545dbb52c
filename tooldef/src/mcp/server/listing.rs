//! A tool's definition in the form that a revision allows.

use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use crate::ToolDefinition;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Era {
    /// 2025-06-18 and 2025-11-25.
    Handshake,
    /// 2026-07-28.
    Stateless,
}

impl Era {
    pub(super) fn of(context: &RequestContext<RoleServer>) -> Self {
        match context.protocol_version() {
            Some(version) if !version.has_initialize() => Self::Stateless,
            _ => Self::Handshake,
        }
    }
}

pub(super) fn tool(definition: &ToolDefinition, era: Era) -> Tool {
    let mut input = published(definition.input_schema(), era);
    // A given schema may leave its type out, or list several. Arguments are an object anyway.
    input.insert("type".into(), "object".into());
    let (name, description) = (definition.name(), definition.description());
    let mut tool = Tool::new(name.to_owned(), description.to_owned(), input);
    tool.title = definition.title().map(Into::into);
    let output = output_schema(definition, era);
    tool.output_schema = output.map(|schema| Arc::new(published(schema, era)));
    // All three are stated, since a client takes a tool for destructive unless it is told not to.
    let annotations = ToolAnnotations::new()
        .read_only(definition.is_read_only())
        .idempotent(definition.is_idempotent())
        .destructive(definition.is_destructive());
    tool.with_annotations(annotations)
}

/// The schema that the client is given for the result, and so will hold the result to.
pub(super) fn output_schema(definition: &ToolDefinition, era: Era) -> Option<&Value> {
    definition.output_schema().filter(|schema| match era {
        Era::Handshake => schema["type"] == "object",
        Era::Stateless => schema.is_object(),
    })
}

fn published(schema: &Value, era: Era) -> JsonObject {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    if let (Era::Handshake, Some(Value::Object(properties))) = (era, schema.get_mut("properties")) {
        // These revisions want an object for each property, so booleans are spelt out.
        for property in properties.values_mut() {
            match property {
                Value::Bool(true) => *property = json!({}),
                Value::Bool(false) => *property = json!({"not": {}}),
                _ => {}
            }
        }
    }
    schema
}

/// Whether the schema asks clients to repeat an argument in an HTTP header.
pub(super) fn mirrors_arguments(schema: &Value) -> bool {
    let mut properties =
        (schema["properties"].as_object().into_iter()).flat_map(|all| all.values());
    properties.any(|each| each.get("x-mcp-header").is_some() || mirrors_arguments(each))
}
