//! A tool's entry in `tools/list`, in the form that a revision allows.

use std::sync::Arc;

use rmcp::model::{Icon, JsonObject, MetaObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::portable;
use super::revision::Revision;
use crate::ToolDefinition;
use crate::published::with_examples;

/// What a tool's entry in `tools/list` says beyond its definition.
/// [`Server::listing`](super::Server::listing) asks for one for each tool.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Listing {
    open_world: Option<bool>,
    is_additive: bool,
    icons: Option<Vec<Icon>>,
    meta: Option<MetaObject>,
}

impl Listing {
    /// Says nothing more.
    pub fn new() -> Self {
        Self::default()
    }

    /// What another server has listed for `tool`.
    #[cfg(feature = "mcp")]
    pub(in crate::mcp) fn of(tool: &Tool) -> Self {
        let hints = tool.annotations.as_ref();
        Self {
            open_world: hints.and_then(|hints| hints.open_world_hint),
            is_additive: false,
            icons: tool.icons.clone(),
            meta: tool.meta.clone(),
        }
    }

    /// Sets `openWorldHint`: whether the tool reaches beyond your own systems, as a web search
    /// does. Clients assume that it does unless they are told.
    pub fn open_world(mut self, open_world: bool) -> Self {
        self.open_world = Some(open_world);
        self
    }

    /// Says that a write only adds, and never overwrites or deletes, so that clients may run it
    /// without asking. Every other write has `destructiveHint: true`, as does one that is declared
    /// `destructive`.
    pub fn additive(mut self, is_additive: bool) -> Self {
        self.is_additive = is_additive;
        self
    }

    /// Adds an icon at an `https:` or `data:` URL. A size is such as `"48x48"`, or `"any"`.
    pub fn icon(mut self, url: &str, mime_type: &str, sizes: &[&str]) -> Self {
        let mut icon = Icon::new(url).with_mime_type(mime_type);
        if !sizes.is_empty() {
            icon.sizes = Some(sizes.iter().map(|&size| size.into()).collect());
        }
        self.icons.get_or_insert_default().push(icon);
        self
    }

    /// Sets one key of `_meta`.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        let meta = self.meta.get_or_insert_default();
        meta.0.insert(key.into(), value.into());
        self
    }
}

pub(super) fn tool(definition: &ToolDefinition, listing: Listing, revision: &Revision) -> Tool {
    let mut input = published(definition.input_schema(), revision);
    // A given schema may leave its type out, or list several. Arguments are an object anyway.
    input.insert("type".into(), "object".into());
    let description = with_examples(definition.description(), definition);
    let mut tool = Tool::new(definition.name().to_owned(), description, input);
    if let Some(schema) = output_schema(definition, revision) {
        let portable = portable::output_schema(definition, schema);
        tool.output_schema = Some(Arc::new(published(&portable, revision)));
    }

    // Clients run a tool that is not destructive without asking. So a write is listed as
    // destructive unless the host has said that it only adds.
    let is_harmless = definition.is_read_only() || listing.is_additive;
    let mut annotations = ToolAnnotations::new()
        .read_only(definition.is_read_only())
        .idempotent(definition.is_idempotent())
        .destructive(definition.is_destructive() || !is_harmless);
    annotations.open_world_hint = listing.open_world;
    let title = definition.title().map(Into::into);
    if revision.has_structured_output() {
        tool.title = title;
        tool.meta = listing.meta;
    } else {
        annotations.title = title;
    }
    if revision.has_annotations_and_audio() {
        tool.annotations = Some(annotations);
    }
    if revision.has_icons() {
        tool.icons = listing.icons;
    }
    tool
}

/// The schema that the client is given for the result, and so will hold the result to.
pub(super) fn output_schema<'a>(
    definition: &'a ToolDefinition,
    revision: &Revision,
) -> Option<&'a Value> {
    let schema = definition.output_schema()?;
    let is_allowed = if revision.has_handshake() {
        revision.has_structured_output() && schema["type"] == "object"
    } else {
        schema.is_object()
    };
    is_allowed.then_some(schema)
}

fn published(schema: &Value, revision: &Revision) -> JsonObject {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    if revision.has_handshake()
        && let Some(Value::Object(properties)) = schema.get_mut("properties")
    {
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
    let Some(properties) = schema["properties"].as_object() else {
        return false;
    };
    properties
        .values()
        .any(|property| property.get("x-mcp-header").is_some() || mirrors_arguments(property))
}
