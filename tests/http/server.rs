//! A server that gives its replies in order, and notes what it was asked.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Response, Uri};
use serde_json::Value;
use tokio::net::TcpListener;
use tooldef::agent::Model;
use tooldef::http::{Client, ClientBuilder, Error, Service};
use tooldef::provider::{Prompt, Turn};

pub const KEY: &str = "made-up-key-0123456789";

#[derive(Clone)]
pub struct Asked {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Value,
    pub text: String,
}

pub struct Server {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Server {
    /// Once the replies have run out, a request gets none.
    pub async fn start(replies: impl IntoIterator<Item = Response<Body>>) -> Self {
        let replies = Arc::new(Mutex::new(Vec::from_iter(replies).into_iter()));
        let asked = Arc::<Mutex<Vec<_>>>::default();
        let log = asked.clone();
        let router = Router::new().fallback(async move |uri, headers, text: String| {
            let body = serde_json::from_str(&text).unwrap();
            log.lock().unwrap().push(Asked {
                uri,
                headers,
                body,
                text,
            });
            let reply = replies.lock().unwrap().next();
            match reply {
                Some(reply) => reply,
                None => std::future::pending().await,
            }
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, asked }
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

pub fn reply(status: u16, body: impl Into<Body>) -> Response<Body> {
    Response::builder()
        .status(status)
        .body(body.into())
        .unwrap()
}

pub fn with_header(mut reply: Response<Body>, name: &'static str, value: &str) -> Response<Body> {
    reply.headers_mut().insert(name, value.parse().unwrap());
    reply
}

pub fn client(provider: impl Service + 'static, url: &str) -> ClientBuilder {
    let client = Client::builder(provider, "m").base_url(url).api_key(KEY);
    client.backoff(Duration::from_millis(1), Duration::from_secs(60))
}

pub async fn ask(client: ClientBuilder) -> Result<Turn, Error> {
    let client = client.build()?;
    let history = [client.provider().user("Hello.")];
    client.ask(Prompt::new(&history, &[]), &mut |_| {}).await
}
