//! Clients that write the protocol by hand, so that tests see exactly what is on the wire.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tooldef::Session;
use tooldef::mcp::{Caller, HttpRequest, Refusal, Server};

use crate::fixtures::{self, Shop};

pub const STATELESS: &str = "2026-07-28";
pub const HANDSHAKE: &str = "2025-11-25";
pub const REVISIONS: [&str; 3] = ["2025-06-18", HANDSHAKE, STATELESS];

/// Turns a hang into a failure.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(Duration::from_secs(90), future).await;
    outcome.expect("it hangs")
}

pub fn text(reply: &Value) -> &str {
    let text = reply["result"]["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("no text in {reply}"))
}

pub fn failure(reply: &Value) -> &str {
    assert_eq!(reply["result"]["isError"], true, "{reply}");
    text(reply)
}

pub fn names(list: &Value) -> Vec<&str> {
    let tools = list["result"]["tools"].as_array().unwrap().iter();
    tools.map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[derive(Clone)]
pub struct Dialect {
    pub revision: &'static str,
    pub capabilities: Value,
}

impl Dialect {
    pub fn new(revision: &'static str) -> Self {
        let capabilities = json!({"elicitation": {}});
        Self {
            revision,
            capabilities,
        }
    }

    /// Every request has the id 1, as the first of every connection does.
    pub fn request(&self, method: &str, mut params: Value) -> Value {
        if self.revision == STATELESS {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
                self.capabilities.clone();
        }
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    }

    pub fn call(&self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))
    }

    /// A call whose arguments are any text.
    pub fn raw_call(&self, name: &str, arguments: &str) -> String {
        let call = self.call(name, "ARGUMENTS".into()).to_string();
        call.replace("\"ARGUMENTS\"", arguments)
    }

    pub fn initialize(&self) -> Value {
        let params = json!({
            "protocolVersion": self.revision,
            "capabilities": self.capabilities,
            "clientInfo": {"name": "test", "version": "1"},
        });
        self.request("initialize", params)
    }
}

pub fn notification(name: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{name}"), "params": params})
}

pub struct Lines {
    pub dialect: Dialect,
    pub served: JoinHandle<std::io::Result<()>>,
    input: DuplexStream,
    output: BufReader<DuplexStream>,
}

impl Lines {
    pub async fn shop(revision: &'static str) -> (Self, Arc<Shop>) {
        let shop = Arc::default();
        let session = fixtures::session(&shop);
        let client = Self::open(fixtures::server(), session, Dialect::new(revision));
        (client.await, shop)
    }

    pub async fn open<S>(server: Server<S>, session: Session<S>, dialect: Dialect) -> Self
    where
        S: Send + Sync + 'static,
    {
        let serve = |input, output| server.serve_streams(session, input, output);
        Self::open_with(serve, dialect).await
    }

    pub async fn open_with<F>(
        serve: impl FnOnce(DuplexStream, DuplexStream) -> F,
        dialect: Dialect,
    ) -> Self
    where
        F: Future<Output = std::io::Result<()>> + Send + 'static,
    {
        let (input, read) = duplex(1 << 16);
        let (write, output) = duplex(1 << 16);
        let mut client = Self {
            dialect,
            served: tokio::spawn(serve(read, write)),
            input,
            output: BufReader::new(output),
        };
        if client.dialect.revision != STATELESS {
            let reply = client.ask(client.dialect.initialize()).await;
            assert_eq!(reply["result"]["protocolVersion"], client.dialect.revision);
            client.send(notification("initialized", json!({}))).await;
        }
        client
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        soon(self.input.write_all(bytes)).await.unwrap();
    }

    pub async fn send(&mut self, message: impl ToString) {
        self.write((message.to_string() + "\n").as_bytes()).await;
    }

    pub async fn close(&mut self) {
        self.input.shutdown().await.unwrap();
    }

    /// `Null` once the server has closed its output.
    pub async fn next(&mut self) -> Value {
        match &*self.next_text().await {
            "" => Value::Null,
            line => serde_json::from_str(line).unwrap(),
        }
    }

    pub async fn next_text(&mut self) -> String {
        let mut line = String::new();
        soon(self.output.read_line(&mut line)).await.unwrap();
        line
    }

    pub async fn ask(&mut self, message: impl ToString) -> Value {
        self.send(message).await;
        self.next().await
    }

    pub async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask(self.dialect.call(name, arguments)).await
    }

    pub async fn tool(&mut self, name: &str) -> Value {
        let list = self
            .ask(self.dialect.request("tools/list", json!({})))
            .await;
        let mut tools = list["result"]["tools"].as_array().unwrap().iter();
        tools.find(|tool| tool["name"] == name).unwrap().clone()
    }
}

/// The bearer token is the caller's name and scope. A guest sees only what is read-only.
pub fn identify(shop: &Arc<Shop>, request: &HttpRequest) -> Result<Caller<Shop>, Refusal> {
    let session = fixtures::session(shop);
    match request.bearer_token() {
        None => Err(Refusal::unauthorised("Sign in first.")),
        Some("banned") => Err(Refusal::forbidden("Go away.")),
        Some("panic") => panic!("the host has a bug"),
        Some("guest") => Ok(Caller::new(
            "guest",
            session.with_visibility(|t| t.is_read_only()),
        )),
        Some(name) => Ok(Caller::new(name, session.with_scope(name))),
    }
}

pub async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    (listener, url)
}

pub struct Site {
    pub url: String,
    pub shop: Arc<Shop>,
    pub served: JoinHandle<std::io::Result<()>>,
}

impl Site {
    pub async fn start(server: Server<Shop>) -> Self {
        let (listener, url) = listen().await;
        let shop = Arc::<Shop>::default();
        let state = shop.clone();
        let identify = move |request| std::future::ready(identify(&state, &request));
        let served = tokio::spawn(server.serve_listener(listener, identify));
        Self { url, shop, served }
    }
}

#[derive(Clone)]
pub struct Web {
    pub dialect: Dialect,
    pub url: String,
    pub token: &'static str,
    pub connection: Option<String>,
    client: reqwest::Client,
}

impl Web {
    pub async fn open(url: &str, token: &'static str, revision: &'static str) -> Self {
        let mut web = Self {
            dialect: Dialect::new(revision),
            url: url.into(),
            token,
            connection: None,
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
        };
        if revision != STATELESS {
            let response = web.send(&web.dialect.initialize()).await;
            let id = response.headers().get("mcp-session-id");
            web.connection = id.map(|id| id.to_str().unwrap().into());
            let reply = Events::new(response).next().await;
            assert_eq!(reply["result"]["protocolVersion"], revision);
            web.send(&notification("initialized", json!({}))).await;
        }
        web
    }

    pub fn request(&self, method: reqwest::Method) -> reqwest::RequestBuilder {
        let mut request = (self.client.request(method, &self.url))
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json")
            .header("mcp-protocol-version", self.dialect.revision);
        if !self.token.is_empty() {
            request = request.bearer_auth(self.token);
        }
        match &self.connection {
            Some(id) => request.header("mcp-session-id", id),
            None => request,
        }
    }

    pub fn post(&self, message: &Value) -> reqwest::RequestBuilder {
        let mut request = self.request(reqwest::Method::POST);
        let named = [
            ("mcp-method", &message["method"]),
            ("mcp-name", &message["params"]["name"]),
        ];
        for (header, value) in named {
            if let Some(value) = value.as_str() {
                request = request.header(header, value);
            }
        }
        request.body(message.to_string())
    }

    pub async fn send(&self, message: &Value) -> reqwest::Response {
        soon(self.post(message).send()).await.unwrap()
    }

    pub async fn ask(&self, message: &Value) -> Value {
        Events::new(self.send(message).await).next().await
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Value {
        self.ask(&self.dialect.call(name, arguments)).await
    }
}

/// The messages of a response, be it one JSON document or a stream of events.
pub struct Events(reqwest::Response, Vec<u8>);

impl Events {
    pub fn new(response: reqwest::Response) -> Self {
        Self(response, Vec::new())
    }

    pub async fn next(&mut self) -> Value {
        loop {
            while let Some(end) = self.1.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.1.drain(..=end).collect();
                // rmcp's own defaults open a stream with an empty event.
                if let Some(data) = line.strip_prefix(b"data:")
                    && !data.trim_ascii().is_empty()
                {
                    return serde_json::from_slice(data).unwrap();
                }
            }
            match soon(self.0.chunk()).await.unwrap() {
                Some(chunk) => self.1.extend(chunk),
                None => return serde_json::from_slice(&self.1).unwrap_or_default(),
            }
        }
    }
}
