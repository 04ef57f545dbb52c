//! A tool's examples, for a provider that checks them.

use serde_json::Value;
use tooldef_schema::Limits;

use crate::__private::compiled_schema;
use crate::ToolDefinition;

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
