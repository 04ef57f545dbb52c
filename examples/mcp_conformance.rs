//! Serves the tools that the official MCP conformance suite calls.
//!
//! `cargo run --features mcp --example mcp_conformance -- --http 127.0.0.1:3000` serves them at
//! `/mcp`. Without `--http` they are served over standard input and output.

use std::net::SocketAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Parser;
use serde_json::json;
use tokio::net::TcpListener;
use tooldef::mcp::{Caller, Server};
use tooldef::{
    CancellationToken, Context, Dispatcher, DynamicTool, Media, Progress, Session, ToolError, tool,
    tools,
};

const RED_PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";
const SILENCE: &str = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQIAAACAgA==";

fn decode(base64: &str) -> Result<Vec<u8>, ToolError> {
    BASE64_STANDARD.decode(base64).map_err(ToolError::internal)
}

/// Return a line of text.
#[tool(read_only)]
async fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Return an image.
#[tool(read_only)]
async fn test_image_content(#[context] cx: &Context) -> Result<(), ToolError> {
    cx.attach(Media::image("image/png", decode(RED_PIXEL)?));
    Ok(())
}

/// Return a recording.
#[tool(read_only)]
async fn test_audio_content(#[context] cx: &Context) -> Result<(), ToolError> {
    cx.attach(Media::audio("audio/wav", decode(SILENCE)?));
    Ok(())
}

/// Return a document.
#[tool(read_only)]
async fn test_embedded_resource(#[context] cx: &Context) {
    let text = "This is an embedded resource content.";
    cx.attach(Media::file("test://embedded-resource", "text/plain", text));
}

/// Return text, an image and a document.
#[tool(read_only)]
async fn test_multiple_content_types(#[context] cx: &Context) -> Result<&'static str, ToolError> {
    let (uri, data) = (
        "test://mixed-content-resource",
        r#"{"test":"data","value":123}"#,
    );
    cx.attach(Media::image("image/png", decode(RED_PIXEL)?));
    cx.attach(Media::file(uri, "application/json", data));
    Ok("Multiple content types test:")
}

/// Fail.
#[tool(read_only)]
async fn test_error_handling() -> Result<(), ToolError> {
    Err("This tool intentionally returns an error for testing".into())
}

/// Report progress three times.
#[tool(read_only)]
async fn test_tool_with_progress(#[context] cx: &Context) -> &'static str {
    for done in [0.0, 50.0, 100.0] {
        cx.report(Progress::new(done).with_total(100.0));
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    "Done."
}

/// Wait for a person's approval.
#[tool(read_only, approval)]
async fn test_input_required_result_tampered_state() -> &'static str {
    "Approved."
}

/// Wait for a person's approval, under the name that other scenarios call.
#[tool(read_only, approval)]
async fn test_input_required_result_elicitation() -> &'static str {
    "Approved."
}

fn echo(name: &str, description: &str, schema: serde_json::Value) -> DynamicTool {
    let body = async |arguments| Ok::<_, ToolError>(arguments);
    DynamicTool::new(name, description, schema, body).read_only()
}

fn given_schema() -> DynamicTool {
    let text = json!({"type": "string"});
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {
            "address": {
                "$anchor": "addressDef",
                "type": "object",
                "properties": {"street": text, "city": text},
            },
        },
        "properties": {
            "name": text,
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {"type": "string", "enum": ["phone", "email"]},
            "phone": text,
            "email": text,
        },
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    });
    let description = "Tool with JSON Schema 2020-12 features";
    echo("json_schema_2020_12_tool", description, schema)
}

fn mirrored_argument() -> DynamicTool {
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let schema = json!({"type": "object", "properties": {"region": region}});
    let description = "Take an argument that is repeated in a header.";
    echo("test_custom_header", description, schema)
}

#[derive(Parser)]
struct Options {
    /// Serve Streamable HTTP at this address. Port 0 picks a free one.
    #[arg(long, value_name = "ADDRESS")]
    http: Option<SocketAddr>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = Options::parse();
    let fixtures = tools![
        test_simple_text,
        test_image_content,
        test_audio_content,
        test_embedded_resource,
        test_multiple_content_types,
        test_error_handling,
        test_tool_with_progress,
        test_input_required_result_tampered_state,
        test_input_required_result_elicitation,
    ];
    let fixtures = fixtures.with(given_schema()).with(mirrored_argument());
    let interrupted = CancellationToken::new();
    let server =
        Server::new(Dispatcher::builder(fixtures).build()?).shutdown_on(interrupted.clone());
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            interrupted.cancel();
        }
    });

    let Some(address) = options.http else {
        return Ok(server.serve_stdio(Session::new(())).await?);
    };
    let listener = TcpListener::bind(address).await?;
    eprintln!("http://{}/mcp", listener.local_addr()?);
    let anyone = async |_| Ok(Caller::new("local", Session::new(())));
    Ok(server.serve_listener(listener, anyone).await?)
}
