//! A tool's examples, as each provider takes them.

use serde_json::Value;
use tooldef_schema::Limits;

use crate::__private::compiled_schema;
use crate::ToolDefinition;

/// The tool's description and its examples, for a format that has no place of their own for them.
pub(crate) fn description_with_examples(tool: &ToolDefinition) -> String {
    with_examples(tool.description(), tool)
}

pub(super) fn with_examples(description: &str, tool: &ToolDefinition) -> String {
    if tool.examples().is_empty() {
        return description.to_owned();
    }
    let lines: Vec<_> = tool.examples().iter().map(Value::to_string).collect();
    let text = format!("{description}\n\nExample arguments:\n{}", lines.join("\n"));
    text.trim_start().to_owned()
}

/// The examples as the dispatcher reads them. Anthropic refuses a request with one that breaks the
/// schema to the letter, as a `null` does that the dispatcher takes for an omitted key.
pub(super) fn literal_examples(tool: &ToolDefinition) -> Vec<Value> {
    let schema = compiled_schema(tool);
    let limits = Limits::default();
    let read = |example: &Value| {
        let mut document = schema.parse_value(example.clone(), &limits).ok()?;
        schema.validate(&mut document, &limits).ok()?;
        let mut read = document.to_value();
        // Reading has added the parameters' defaults.
        read.as_object_mut()?
            .retain(|key, _| example.get(key).is_some());
        Some(read)
    };
    tool.examples().iter().filter_map(read).collect()
}
