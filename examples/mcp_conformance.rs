//! Serves the tools that the official MCP conformance suite calls.
//!
//! `cargo run --features mcp --example mcp_conformance -- --http 127.0.0.1:3000` serves them at
//! `/mcp`. Without `--http` they are served over standard input and output. With `--mounted` as
//! well, they are served inside an rmcp server that has a tool, a resource and a prompt of its own.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Parser;
use rmcp::model::{
    ClientCapabilities, ErrorData, ListPromptsResult, ListResourcesResult, PaginatedRequestParams,
    Prompt, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceContents, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServerHandler};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tooldef::mcp::rmcp3::Mount;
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
    let uri = "test://mixed-content-resource";
    let data = r#"{"test":"data","value":123}"#;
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

/// Wait for a person's approval, under yet another name.
#[tool(read_only, approval)]
async fn test_streaming_elicitation() -> &'static str {
    "Approved."
}

/// Send the client no log messages, since it has not asked for any.
#[tool(read_only)]
async fn test_logging_tool() {}

/// The state of every session.
struct Changes(watch::Sender<Dispatcher<Changes>>);

/// Announce that the list of tools has changed.
#[tool]
async fn test_trigger_tool_change(#[state] changes: &Changes) {
    changes.0.send_modify(|_| {});
}

fn echo(name: &str, description: &str, schema: serde_json::Value) -> DynamicTool<Changes> {
    let body = async |arguments| Ok::<_, ToolError>(arguments);
    DynamicTool::new(name, description, schema, body).read_only()
}

fn given_schema() -> DynamicTool<Changes> {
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

fn mirrored_argument() -> DynamicTool<Changes> {
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let schema = json!({"type": "object", "properties": {"region": region}});
    let description = "Take an argument that is repeated in a header.";
    echo("test_custom_header", description, schema)
}

/// An application's own rmcp server.
struct Host;

#[rmcp::tool_router]
impl Host {
    #[rmcp::tool(description = "Demand that the client can sample.")]
    fn test_missing_capability(
        &self,
        context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        let declared = context.client_capabilities().unwrap_or_default();
        if declared.sampling.is_some() {
            return Ok(());
        }
        let mut required = ClientCapabilities::default();
        required.sampling = Some(Default::default());
        Err(ErrorData::missing_required_client_capability(required))
    }
}

#[rmcp::tool_handler]
impl ServerHandler for Host {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_prompts()
            .enable_resources()
            .enable_tools();
        ServerConfig::new(capabilities.build())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let prompt = Prompt::new("greeting", Some("Say hello."), None);
        Ok(ListPromptsResult::with_all_items(vec![prompt]))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let resource = Resource::new("test://static-text", "static-text");
        Ok(ListResourcesResult::with_all_items(vec![resource]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let contents = ResourceContents::text("Some text.", request.uri);
        Ok(ReadResourceResult::new(vec![contents]).into())
    }
}

async fn serve_mounted(
    mount: Mount<Changes>,
    session: Session<Changes>,
    listener: TcpListener,
) -> std::io::Result<()> {
    let anyone = move |_: &RequestContext<RoleServer>| Ok(Caller::new("local", session.clone()));
    let origin = format!("http://{}", listener.local_addr()?);
    let service = StreamableHttpService::new(
        move || Ok(mount.on(Host, anyone.clone())),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default().with_allowed_origins([origin]),
    );
    axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await
}

#[derive(Parser)]
struct Options {
    /// Serve Streamable HTTP at this address. Port 0 picks a free one.
    #[arg(long, value_name = "ADDRESS")]
    http: Option<SocketAddr>,
    /// Mount the tools in an rmcp server.
    #[arg(long, requires = "http")]
    mounted: bool,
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
        test_streaming_elicitation,
        test_logging_tool,
        test_trigger_tool_change,
    ];
    let fixtures = fixtures.with(given_schema()).with(mirrored_argument());
    let (changes, catalogue) = watch::channel(Dispatcher::builder(fixtures).build()?);
    let session = Session::new(Changes(changes));

    let Some(address) = options.http else {
        return Ok(Server::following(catalogue).serve_stdio(session).await?);
    };
    let listener = TcpListener::bind(address).await?;
    eprintln!("http://{}/mcp", listener.local_addr()?);
    if options.mounted {
        return Ok(serve_mounted(Mount::following(catalogue), session, listener).await?);
    }

    let interrupted = CancellationToken::new();
    let server = Server::following(catalogue).shutdown_on(interrupted.clone());
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            interrupted.cancel();
        }
    });
    let anyone = move |_| std::future::ready(Ok(Caller::new("local", session.clone())));
    Ok(server.serve_listener(listener, anyone).await?)
}
