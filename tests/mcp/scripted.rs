//! Servers of the handshake era that say whatever a test wants.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tooldef::Dispatcher;
use tooldef::mcp::Import;

use crate::client::{HANDSHAKE, listen};
use crate::import::build;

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
        std::future::ready(match request["method"].as_str().unwrap_or_default() {
            "initialize" => result(&request, opening()),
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

/// A response that sends these messages as events, and ends.
pub fn events(messages: &[Value]) -> Response {
    let body: String = messages
        .iter()
        .map(|it| format!("data: {it}\n\n"))
        .collect();
    ([("content-type", "text/event-stream")], body).into_response()
}

/// A dispatcher whose one tool, `far_t`, is answered by `call`.
pub async fn one_tool(
    call: impl Fn(&Value) -> Response + Clone + Send + Sync + 'static,
) -> Dispatcher {
    let import = import(|_| json!({"tools": [tool("t")]}), call).await;
    build(import.reply_bytes(100_000).connect().await.unwrap())
}

/// A server with sessions, which a test can restart, and whose list it can change.
#[derive(Default)]
pub struct Sessions {
    pub tools: Mutex<Vec<Value>>,
    /// The tokens that it takes. With none, it takes any.
    pub tokens: Mutex<Vec<&'static str>>,
    /// The `Authorization` header and the session of each call that ran.
    pub calls: Mutex<Vec<(String, String)>>,
    /// How it answers a session that it does not know.
    unknown_session: Option<fn(&Value) -> Response>,
    open: Mutex<Vec<String>>,
    opened: AtomicU32,
    /// The open streams of notifications.
    streams: watch::Sender<Vec<mpsc::UnboundedSender<Value>>>,
}

impl Sessions {
    pub async fn start(unknown_session: Option<fn(&Value) -> Response>) -> (Arc<Self>, Import) {
        let server = Arc::new(Self {
            tools: Mutex::new(vec![tool("t")]),
            unknown_session,
            ..Self::default()
        });
        let serving = server.clone();
        let answer = async move |headers: HeaderMap, body: String| {
            serving.answer(&headers, &serde_json::from_str(&body).unwrap_or_default())
        };
        let (listener, url) = listen().await;
        let app =
            axum::Router::new().route("/mcp", axum::routing::post(answer.clone()).get(answer));
        tokio::spawn(axum::serve(listener, app).into_future());
        (server, Import::url("far", url))
    }

    pub fn restart(&self) {
        self.open.lock().unwrap().clear();
        self.streams.send_replace(Vec::new());
    }

    pub async fn announce(&self, tools: Vec<Value>) {
        self.streams
            .subscribe()
            .wait_for(|all| !all.is_empty())
            .await
            .unwrap();
        *self.tools.lock().unwrap() = tools;
        for stream in self.streams.borrow().iter() {
            let _ = stream
                .send(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
        }
    }

    fn answer(&self, headers: &HeaderMap, request: &Value) -> Response {
        let header = |name| {
            headers
                .get(name)
                .map_or("", |it| it.to_str().unwrap())
                .to_owned()
        };
        let authorization = header("authorization");
        let tokens = self.tokens.lock().unwrap().clone();
        if !tokens.is_empty() && !tokens.contains(&authorization.trim_start_matches("Bearer ")) {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        if request["method"] == "initialize" {
            let session = format!("s{}", self.opened.fetch_add(1, Ordering::SeqCst));
            self.open.lock().unwrap().push(session.clone());
            return ([("mcp-session-id", session)], result(request, opening())).into_response();
        }
        let session = header("mcp-session-id");
        if !self.open.lock().unwrap().contains(&session) {
            return match self.unknown_session {
                Some(answer) => answer(request),
                None => StatusCode::NOT_FOUND.into_response(),
            };
        }
        match request["method"].as_str() {
            Some("tools/list") => result(request, json!({"tools": *self.tools.lock().unwrap()})),
            Some("tools/call") => {
                self.calls.lock().unwrap().push((authorization, session));
                own_name(request)
            }
            Some(_) => StatusCode::ACCEPTED.into_response(),
            None => {
                let (sender, mut messages) = mpsc::unbounded_channel();
                self.streams.send_modify(|all| all.push(sender));
                let messages = futures_util::stream::poll_fn(move |cx| messages.poll_recv(cx));
                let body = messages.map(|it| std::io::Result::Ok(format!("data: {it}\n\n")));
                (
                    [("content-type", "text/event-stream")],
                    Body::from_stream(body),
                )
                    .into_response()
            }
        }
    }
}

fn opening() -> Value {
    json!({
        "protocolVersion": HANDSHAKE,
        "capabilities": {"tools": {"listChanged": true}},
        "serverInfo": {"name": "scripted", "version": "1"},
    })
}
