use serde_json::{Value, json};
use tooldef::provider::{Prompt, Provider, ReplyError, Turn};
use tooldef::{Batch, Dispatcher, DynamicTool, Envelope, Session, ToolDefinition, ToolError};

use crate::hard_tools;
use crate::wire::Wire;

pub fn definitions(names: &[&str]) -> Vec<ToolDefinition> {
    let mut all = hard_tools::dispatcher().definitions(&Session::new(()));
    all.retain(|tool| names.contains(&tool.name()));
    assert_eq!(all.len(), names.len());
    all
}

/// A tool that returns its arguments.
pub fn dynamic(name: &str, schema: Value) -> Dispatcher {
    let echo = |arguments| async { Ok::<_, ToolError>(arguments) };
    let tool = DynamicTool::new(name, "Echo.", schema, echo);
    Dispatcher::builder(tool).build().unwrap()
}

pub fn given(schema: Value) -> Vec<ToolDefinition> {
    dynamic("given", schema).definitions(&Session::new(()))
}

pub fn with_examples() -> ToolDefinition {
    let properties = json!({"query": {"type": "string"}, "limit": {"type": "integer"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["query"]});
    let body = |_| async { Ok::<_, ToolError>(()) };
    let tool = DynamicTool::new("search", "Search.", schema, body)
        .example(json!({"limit": 5, "query": "owl"}))
        .example(json!({"limit": null, "query": "wren"}));
    let dispatcher = Dispatcher::builder(tool).build().unwrap();
    dispatcher.definitions(&Session::new(())).remove(0)
}

pub async fn dispatch(turn: &Turn) -> Vec<Envelope> {
    let dispatcher = hard_tools::dispatcher();
    let session = Session::new(());
    Batch::new()
        .dispatch(&dispatcher, &session, turn.tool_calls())
        .await
}

/// The turn, and the text that was passed on along the way.
pub fn stream<'a>(
    provider: &dyn Provider,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Result<(Turn, String), ReplyError> {
    let mut stream = provider.stream();
    let mut text = String::new();
    for chunk in chunks {
        text += &stream.push(chunk)?;
    }
    text += &stream.flush()?;
    Ok((stream.finish()?, text))
}

pub fn read_events(wire: Wire, events: &[Value]) -> Result<Turn, ReplyError> {
    let body = wire.framed(events);
    stream(&*wire.provider(), body.as_bytes().chunks(7)).map(|(turn, _)| turn)
}

pub fn read(wire: Wire, reply: &Value) -> Result<Turn, ReplyError> {
    wire.provider().read(reply.to_string().as_bytes())
}

pub fn names_and_arguments(turn: &Turn) -> Vec<(&str, &str)> {
    turn.calls()
        .iter()
        .map(|call| (call.name(), call.arguments()))
        .collect()
}

/// The schema of the first tool in what `wire` rendered.
pub fn schema(wire: Wire, tools: &Value) -> Value {
    let pointer = match wire {
        Wire::Chat | Wire::Ollama => "/0/function/parameters",
        Wire::Responses => "/0/parameters",
        Wire::Anthropic => "/0/input_schema",
        Wire::Gemini => "/0/functionDeclarations/0/parametersJsonSchema",
        Wire::Bedrock => "/0/toolSpec/inputSchema/json",
    };
    tools.pointer(pointer).unwrap().clone()
}

/// Every value under `key`, at any depth.
pub fn under<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    let inner: Vec<_> = match value {
        Value::Object(members) => members.values().collect(),
        Value::Array(items) => items.iter().collect(),
        _ => Vec::new(),
    };
    let deeper = inner.into_iter().flat_map(|one| under(one, key));
    value.get(key).into_iter().chain(deeper).collect()
}

/// The request that follows `turn`, once its calls are answered.
pub async fn next_request(wire: Wire, turn: &Turn) -> Value {
    let provider = wire.provider();
    let mut history = vec![provider.user("Go.")];
    history.extend_from_slice(turn.messages());
    history.extend(provider.results(turn, &dispatch(turn).await));
    let tools = definitions(&["ping"]);
    provider.request(Prompt::new(&history, &tools)).unwrap()
}
