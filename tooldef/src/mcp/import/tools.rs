//! A server's tools, as tools of ours.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use rmcp::model::{Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::Value;
use tooldef_runtime::__private::check_alone;
use tooldef_schema::PropertyOrder;

use super::call::{Caller, Route, call};
use super::error::describe;
use super::parameter_headers::ParameterHeaders;
use super::server::Server;
use super::{Changes, listing, names, schema};
use crate::mcp::Listing;
use crate::{DynamicTool, Registry, Tools};

/// The tools of a connected server, for [`Dispatcher::builder`](crate::Dispatcher::builder) or
/// [`Registry::with`].
///
/// As they stand, nothing that the server claims about them is believed: each is marked
/// destructive, and none is ever retried. [`trust_hints`](Self::trust_hints) and
/// [`declare`](Self::declare) say otherwise.
#[must_use = "dropping the tools closes their connection"]
pub struct Imported {
    server: Arc<Server>,
    /// The entries as the server sent them, to tell whether a later list differs.
    listed: Arc<[Value]>,
    tools: Vec<RemoteTool>,
    skipped: Vec<Skipped>,
    /// The skipped tools that a better schema would make usable.
    mendable: Vec<RemoteTool>,
}

impl Imported {
    pub(super) fn new(server: Arc<Server>, listed: impl Into<Arc<[Value]>>) -> Self {
        let listed = listed.into();
        let mut imported = Self {
            server,
            listed: listed.clone(),
            tools: Vec::new(),
            skipped: Vec::new(),
            mendable: Vec::new(),
        };
        let mut readable = Vec::new();
        let mut seen = HashSet::new();
        for entry in listed.iter() {
            let name = entry["name"].as_str().unwrap_or_default();
            if let Some(reason) = entry[listing::UNREADABLE].as_str() {
                imported.skip(name, reason.into());
                continue;
            }
            match Tool::deserialize(entry) {
                Err(error) => imported.skip(name, describe(&error)),
                Ok(tool) if seen.insert(name) => readable.push((tool, entry)),
                Ok(_) => imported.skip(name, "it is listed twice".into()),
            }
        }
        let remote: Vec<&str> = readable.iter().map(|(tool, _)| &*tool.name).collect();
        let local_names = names::assign(&imported.server.prefix, &remote);
        let mut taken = HashSet::new();
        for (local_name, (listed, entry)) in local_names.into_iter().zip(readable) {
            let name = listed.name.clone();
            if !taken.insert(local_name.clone()) {
                imported.skip(&name, "another tool has its local name".into());
            } else if entry["execution"]["taskSupport"] == "required" {
                imported.skip(&name, "it runs only as a task".into());
            } else if !is_for_the_model(entry) {
                imported.skip(&name, "it is only for its server's user interface".into());
            } else if let Err(reason) = imported.add(local_name, listed, entry) {
                imported.skip(&name, reason);
            }
        }
        imported
    }

    fn add(&mut self, local_name: String, listed: Tool, entry: &Value) -> Result<(), String> {
        let mut order = PropertyOrder::default();
        for names in Vec::deserialize(&entry[listing::ORDER]).unwrap_or_default() {
            order.push(names);
        }
        let mut input_schema = listed.schema_as_json_value();
        let headers = self.server.parameter_headers(&input_schema)?;
        schema::mend(&mut input_schema);
        let mut output_schema = listed.output_schema.as_deref().cloned().map(Value::Object);
        if let Some(schema) = &mut output_schema {
            schema::mend(schema);
        }
        let tool = RemoteTool {
            local_name,
            listed,
            input_schema,
            order,
            output_schema,
            headers,
        };
        // It is checked alone, so that one bad schema cannot fail the host's whole dispatcher.
        if let Err(error) = check_alone(&tool.declare::<()>(&self.server).declaration) {
            self.mendable.push(tool);
            return Err(describe(&error));
        }
        self.tools.push(tool);
        Ok(())
    }

    fn skip(&mut self, name: &str, reason: String) {
        tracing::warn!(target: "tooldef", tool = name, reason, "an MCP tool was not imported");
        let name = name.to_owned();
        self.skipped.push(Skipped { name, reason });
    }

    /// The tools, in the server's order.
    pub fn tools(&self) -> &[RemoteTool] {
        &self.tools
    }

    /// The tools that were listed and cannot be used. Each was also logged as a warning.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    /// Follows the server's list of tools from this one on.
    pub fn changes(&self) -> Changes {
        Changes::new(self.server.clone(), self.listed.clone())
    }

    /// Believes the server about which tools are read-only, idempotent or destructive. The first
    /// two are then retried after a transient failure.
    pub fn trust_hints<S: Send + Sync + 'static>(self) -> Registry<S> {
        self.declare(|remote, mut tool| {
            if remote.claims_read_only() {
                return Some(tool.read_only());
            }
            if remote.claims_idempotent() {
                tool = tool.idempotent();
            }
            if remote.claims_destructive() {
                tool = tool.destructive();
            }
            Some(tool)
        })
    }

    /// Lets the host set each tool's options, starting from none, replace its description or its
    /// schema, or leave it out.
    ///
    /// `options` is also offered the tools that were skipped for their schemas. Such a tool is kept
    /// only if it is given a schema that compiles.
    ///
    /// ```
    /// use tooldef::{Registry, mcp::Imported};
    ///
    /// fn choose(files: Imported) -> Registry {
    ///     files.declare(|remote, tool| match remote.name() {
    ///         "read_file" => Some(tool.read_only()),
    ///         "write_file" => Some(tool.destructive().approval()),
    ///         _ => None,
    ///     })
    /// }
    /// ```
    pub fn declare<S: Send + Sync + 'static>(
        self,
        mut options: impl FnMut(&RemoteTool, DynamicTool<S>) -> Option<DynamicTool<S>>,
    ) -> Registry<S> {
        let mut registry = Registry::new();
        for remote in &self.tools {
            if let Some(tool) = options(remote, remote.declare(&self.server)) {
                registry = registry.with(tool);
            }
        }
        for remote in &self.mendable {
            if let Some(tool) = options(remote, remote.declare(&self.server))
                && check_alone(&tool.declaration).is_ok()
            {
                registry = registry.with(tool);
            }
        }
        registry
    }
}

/// MCP Apps lets a server keep a tool, such as a button's "confirm", from the model.
fn is_for_the_model(entry: &Value) -> bool {
    match &entry["_meta"]["ui"]["visibility"] {
        Value::Array(audience) => audience.iter().any(|member| member == "model"),
        _ => true,
    }
}

// Keeps the compiler's list of implementors the same with and without this feature.
#[diagnostic::do_not_recommend]
impl<S: Send + Sync + 'static> Tools<S> for Imported {
    fn into_registry(self) -> Registry<S> {
        self.declare(|_, tool| Some(tool.destructive()))
    }
}

impl fmt::Debug for Imported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Imported")
            .field("tools", &self.tools)
            .field("skipped", &self.skipped)
            .finish_non_exhaustive()
    }
}

/// A tool as its server lists it.
#[derive(Clone)]
pub struct RemoteTool {
    local_name: String,
    listed: Tool,
    input_schema: Value,
    order: PropertyOrder,
    output_schema: Option<Value>,
    headers: ParameterHeaders,
}

impl RemoteTool {
    /// Its name on the server.
    pub fn name(&self) -> &str {
        &self.listed.name
    }

    /// Its name in the registry, which the model calls: `{prefix}_{name}`, with `_` for each
    /// character that providers refuse. If that is over 64 characters or clashes, it ends in a fixed
    /// hash of the server's name for it.
    pub fn local_name(&self) -> &str {
        &self.local_name
    }

    /// What the server says that it does.
    pub fn description(&self) -> Option<&str> {
        self.listed.description.as_deref()
    }

    /// The server's schema for its arguments.
    ///
    /// OpenAPI's `nullable` is spelt out. In a schema that does not compile, older drafts' forms of
    /// `required`, `exclusiveMinimum` and `items` are converted, and keywords that are null and
    /// patterns in another language's syntax are left out. `format` is never checked.
    pub fn input_schema(&self) -> &Value {
        &self.input_schema
    }

    /// Whether the server says that it changes nothing.
    pub fn claims_read_only(&self) -> bool {
        self.hint(|hints| hints.read_only_hint) == Some(true)
    }

    /// Whether the server says that it is safe to repeat, as a read-only tool is.
    pub fn claims_idempotent(&self) -> bool {
        self.claims_read_only() || self.hint(|hints| hints.idempotent_hint) == Some(true)
    }

    /// Whether it may destroy something, which in MCP it may unless the server denies it.
    pub fn claims_destructive(&self) -> bool {
        !self.claims_read_only() && self.hint(|hints| hints.destructive_hint) != Some(false)
    }

    /// Its `openWorldHint`, icons and `_meta`, for a gateway to [list](crate::mcp::Server::listing)
    /// in turn.
    pub fn listing(&self) -> Listing {
        Listing::of(&self.listed)
    }

    fn hint<'a, T>(&'a self, pick: impl FnOnce(&'a ToolAnnotations) -> Option<T>) -> Option<T> {
        self.listed.annotations.as_ref().and_then(pick)
    }

    fn declare<S: Send + Sync + 'static>(&self, server: &Arc<Server>) -> DynamicTool<S> {
        let listed = &self.listed;
        let hinted_title = self.hint(|hints| hints.title.as_deref());
        let title = unless_blank(listed.title.as_deref()).or(unless_blank(hinted_title));
        let description = match unless_blank(self.description()).or(title) {
            Some(description) => description.to_owned(),
            None => format!("`{}`, which its server does not describe.", listed.name),
        };
        let route = Arc::new(Route {
            server: server.clone(),
            name: listed.name.clone(),
            headers: self.headers.clone(),
        });
        let mut tool = DynamicTool::with_context(
            &self.local_name,
            description,
            self.input_schema.clone(),
            move |arguments, state, context| {
                // Boxed, as the SDK's requests make the future very large.
                Box::pin(call(route.clone(), arguments, Caller::new(state, context)))
            },
        );
        tool.declaration.input.order = self.order.clone();
        tool.declaration.title = title.map(str::to_owned);
        tool.declaration.output_schema = self.output_schema.clone();
        tool
    }
}

fn unless_blank(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}

impl fmt::Debug for RemoteTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteTool")
            .field("name", &self.name())
            .field("local_name", &self.local_name)
            .finish_non_exhaustive()
    }
}

/// A tool that a server listed, and that was not imported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    name: String,
    reason: String,
}

impl Skipped {
    /// Its name on the server, if it has one.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What is wrong with it.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}
