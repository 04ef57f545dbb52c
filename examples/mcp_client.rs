//! Imports a server's tools and calls them, as the official MCP conformance suite asks of a client.
//!
//! `cargo run --features mcp --example mcp_client -- URL` calls every tool once, so give it only a
//! server for tests.

use std::error::Error;

use serde::Deserialize;
use serde_json::{Value, json};
use tooldef::mcp::{Import, Imported};
use tooldef::{Dispatcher, Session, ToolCall};

/// What a scenario puts into `MCP_CONFORMANCE_CONTEXT`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scenario {
    tool_calls: Vec<Call>,
}

#[derive(Deserialize)]
struct Call {
    name: String,
    arguments: Value,
}

/// One call of each tool that the suite's servers expect to be called.
fn usual_calls(imported: &Imported) -> Vec<Call> {
    let mut calls = Vec::new();
    for tool in imported.tools() {
        let arguments = match tool.name() {
            "add_numbers" => json!({"a": 2, "b": 3}),
            "valid_tool" => json!({"region": "north"}),
            "json_schema_echo" => json!({"schema": imported.tools()[0].input_schema()}),
            _ if tool.input_schema().get("$schema").is_some() => continue,
            // A tool with a header that is not valid takes this, and must not have been imported.
            name if name.starts_with("invalid_") => json!({"value": "a"}),
            _ => json!({}),
        };
        let name = tool.name().to_owned();
        calls.push(Call { name, arguments });
    }
    calls
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args().nth(1).ok_or("give the server's URL")?;
    let imported = Import::url("far", url).connect().await?;
    let mut calls = match std::env::var("MCP_CONFORMANCE_CONTEXT") {
        Ok(context) => serde_json::from_str::<Scenario>(&context)?.tool_calls,
        Err(_) => Vec::new(),
    };
    if calls.is_empty() {
        calls = usual_calls(&imported);
    }
    let dispatcher = Dispatcher::builder(imported).build()?;
    let session = Session::new(());
    for Call { name, arguments } in calls {
        let call = ToolCall::new(format!("far_{name}"), arguments);
        let envelope = dispatcher.dispatch(&session, call).await;
        println!("{name}: {envelope}");
        if !envelope.is_ok() {
            return Err(format!("`{name}` failed: {envelope:?}").into());
        }
    }
    Ok(())
}
