//! What providers, MCP and search all show of a tool.

use std::collections::HashMap;

use serde_json::Value;
use tooldef_runtime::__private::compiled_schema;
use tooldef_schema::InOrder;

use crate::ToolDefinition;

/// A description and the tool's examples, for a format that has no place of their own for them.
#[cfg(any(feature = "agent", feature = "mcp-server"))]
pub(crate) fn with_examples(description: &str, tool: &ToolDefinition) -> String {
    if tool.examples().is_empty() {
        return description.to_owned();
    }
    let lines: Vec<_> = tool.examples().iter().map(Value::to_string).collect();
    let text = format!("{description}\n\nExample arguments:\n{}", lines.join("\n"));
    text.trim_start().to_owned()
}

/// `schema` without the keyword that only the dispatcher knows.
#[cfg(any(feature = "agent", feature = "search"))]
pub(crate) fn without_own_keywords(schema: &Value) -> Value {
    let mut schema = schema.clone();
    tooldef_schema::walk::for_each_mut(&mut schema, |schema| {
        if let Value::Object(keywords) = schema {
            keywords.retain(|keyword, _| keyword != "x-sensitive");
        }
    });
    schema
}

/// The text of a request or a listing, with the properties of each of `tools` in their order.
pub(crate) fn in_declared_order(json: &Value, tools: &[ToolDefinition]) -> String {
    let mut orders = HashMap::new();
    for tool in tools {
        orders.insert(tool.name(), compiled_schema(tool).order());
    }
    serde_json::to_string(&InOrder::by_name(json, &|name| orders.get(name).copied()))
        .unwrap_or_else(|_| json.to_string())
}
