//! Finds and calls one tool among several hundred, and compares what the model is sent with the
//! whole list.
//!
//! `cargo run --example catalogue --features search`

use serde_json::json;
use tooldef::provider::{OpenAiChat, Provider};
use tooldef::search::{Index, ToolSearch};
use tooldef::{Dispatcher, DynamicTool, Registry, Session, ToolCall, ToolError};

const RECORDS: &str = "account address appointment asset budget campaign contact contract coupon \
    customer device discount employee estimate expense invoice lead license meeting note order \
    parcel payment payslip product project quote receipt refund report review shipment \
    subscription supplier survey task ticket timesheet vehicle warehouse";

const ACTIONS: [(&str, &str); 10] = [
    ("approve", "Sign off"),
    ("archive", "Move to the archive"),
    ("assign", "Hand over to a colleague"),
    ("cancel", "Call off"),
    ("copy", "Make a duplicate of"),
    ("export", "Download as a PDF"),
    ("flag", "Mark as urgent"),
    ("get", "Show the details of"),
    ("restore", "Bring back from the archive"),
    ("share", "Send by email"),
];

/// Stands for the tools of a large API, or of several imported servers.
fn back_office() -> Registry {
    let mut registry = Registry::new();
    for record in RECORDS.split_whitespace() {
        for (action, phrase) in ACTIONS {
            let name = format!("{action}_{record}");
            let description = format!("{phrase} one {record}.");
            let schema = json!({
                "type": "object",
                "properties": {"id": {"type": "integer", "description": format!("The {record}'s number.")}},
                "required": ["id"],
            });
            let body = move |arguments: serde_json::Value| async move {
                Ok::<_, ToolError>(format!("{action} {record} {}: done", arguments["id"]))
            };
            registry = registry.with(DynamicTool::new(name, description, schema, body));
        }
    }
    registry
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dispatcher = Dispatcher::builder(back_office().deferred())
        .tool_search(Index::new)
        .build()?;
    let session = Session::new(());
    let provider = OpenAiChat::new();

    // These are the two calls that a model would make for "Please email invoice 1042."
    let search = ToolCall::new("search_tools", json!({"query": "email an invoice"}));
    let found = dispatcher.dispatch(&session, search).await;
    let best = &found.value().ok_or("the search failed")?["tools"][0]["name"];
    println!("The best match is {best}.");
    let call = ToolCall::new(
        "call_tool",
        json!({"name": best, "arguments": r#"{"id": 1042}"#}),
    );
    println!("{}", dispatcher.dispatch(&session, call).await);

    let all = Dispatcher::builder(back_office())
        .build()?
        .definitions(&session);
    // Chat Completions refuses more than 128 tools at once, so the whole list is weighed in parts.
    let mut whole = 0;
    for part in all.chunks(100) {
        whole += provider.tools(part)?.to_string().len();
    }
    let listed = provider
        .tools(&dispatcher.definitions(&session))?
        .to_string()
        .len();
    let matches = found.to_model_json().len();
    println!(
        "Sent to the model: {} bytes ({listed} of definitions, {matches} of matches).",
        listed + matches
    );
    println!("The whole list of {} tools: {whole} bytes.", all.len());
    Ok(())
}
