//! A server of the handshake era that says whatever a test wants.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tooldef::mcp::Import;

use crate::client::{HANDSHAKE, listen};

pub fn result(request: &Value, result: Value) -> Response {
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
}

pub fn error(request: &Value, code: i32, message: &str) -> Response {
    let error = json!({"code": code, "message": message});
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "error": error})).into_response()
}

pub fn tool(name: &str) -> Value {
    json!({"name": name, "description": "A tool.", "inputSchema": {"type": "object"}})
}

/// `list` makes the page for a cursor, and `call` answers a whole `tools/call` request.
pub async fn import(
    list: impl Fn(Option<&str>) -> Value + Clone + Send + Sync + 'static,
    call: impl Fn(&Value) -> Response + Clone + Send + Sync + 'static,
) -> Import {
    let answer = move |Json(request): Json<Value>| {
        let opening = json!({
            "protocolVersion": HANDSHAKE,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "scripted", "version": "1"},
        });
        std::future::ready(match request["method"].as_str().unwrap_or_default() {
            "initialize" => result(&request, opening),
            "tools/list" => result(&request, list(request["params"]["cursor"].as_str())),
            "tools/call" => call(&request),
            _ if request.get("id").is_none() => StatusCode::ACCEPTED.into_response(),
            _ => error(&request, -32601, "no such method"),
        })
    };
    let (listener, url) = listen().await;
    let moved = async || axum::response::Redirect::temporary("/mcp/");
    let app = axum::Router::new()
        .route("/mcp", axum::routing::any(moved))
        .route("/mcp/", axum::routing::post(answer));
    tokio::spawn(axum::serve(listener, app).into_future());
    Import::url("far", url)
}

/// Answers a call with the name that it came under.
pub fn own_name(request: &Value) -> Response {
    let content = json!([{"type": "text", "text": request["params"]["name"]}]);
    result(request, json!({"content": content}))
}
