//! A model that says what it is told to, and tools that keep a log.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tooldef::agent::Model;
use tooldef::provider::{Prompt, Provider, Turn};
use tooldef::store::Store;
use tooldef::{Context, Dispatcher, Media, Progress, Session, ToolError, tool, tools};

use crate::wire::{Said, Wire};

pub struct Script {
    provider: Box<dyn Provider>,
    replies: Mutex<VecDeque<String>>,
    /// The history of each request.
    pub asked: Mutex<Vec<Vec<Value>>>,
    /// The body of each request.
    pub bodies: Mutex<Vec<Value>>,
}

/// In place of a reply.
pub const HANG: &str = "hang";

impl Script {
    pub fn new(wire: Wire, replies: &[Said<'_>]) -> Self {
        Self::raw(
            wire.provider(),
            replies.iter().map(|said| wire.whole(*said)),
        )
    }

    pub fn raw(
        provider: Box<dyn Provider>,
        replies: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            provider,
            replies: Mutex::new(replies.into_iter().map(Into::into).collect()),
            asked: Mutex::default(),
            bodies: Mutex::default(),
        }
    }
}

impl Model for Script {
    type Error = io::Error;

    fn provider(&self) -> &dyn Provider {
        &*self.provider
    }

    async fn ask(&self, prompt: Prompt<'_>, _: &mut (dyn FnMut(&str) + Send)) -> io::Result<Turn> {
        self.asked.lock().unwrap().push(prompt.messages().to_vec());
        let body = self.provider.request(prompt).map_err(io::Error::other)?;
        self.bodies.lock().unwrap().push(body);
        let reply = self.replies.lock().unwrap().pop_front();
        match reply.ok_or_else(|| io::Error::other("the script is over"))? {
            reply if reply == HANG => std::future::pending().await,
            reply => self
                .provider
                .read(reply.as_bytes())
                .map_err(io::Error::other),
        }
    }
}

#[derive(Default)]
pub struct Log(Mutex<Vec<String>>);

impl Log {
    pub fn add(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// Write a note, and attach a picture of it.
#[tool]
pub async fn note(#[state] log: &Log, #[context] cx: &Context) -> u128 {
    log.add("note");
    cx.report(Progress::new(1.0));
    cx.attach(Media::image("image/png", *b"PNG"));
    u128::MAX
}

/// Pay someone.
#[tool(approval)]
pub async fn pay(#[state] log: &Log, to: &str) -> &'static str {
    log.add(format!("pay {to}"));
    "paid"
}

/// Fail.
#[tool(read_only)]
async fn fail(a: Option<u8>, b: Option<u8>) -> Result<(), ToolError> {
    Err(format!("No luck with {a:?} and {b:?}.").into())
}

/// Take 20 seconds.
#[tool]
async fn slow() {
    tokio::time::sleep(Duration::from_secs(20)).await;
}

pub fn dispatcher_on(store: Arc<dyn Store>) -> Dispatcher<Log> {
    Dispatcher::builder(tools![note, pay, fail, slow])
        .store(store)
        .build()
        .unwrap()
}

pub fn dispatcher() -> Dispatcher<Log> {
    dispatcher_on(Arc::new(tooldef::store::MemoryStore::new()))
}

pub fn session() -> Session<Log> {
    Session::new(Log::default()).with_id("conversation")
}

/// What each call of a Chat Completions history was answered: `ok`, or the kind of its failure.
pub fn outcomes(history: &[Value]) -> Vec<String> {
    let calls = history
        .iter()
        .filter_map(|message| message["tool_calls"].as_array());
    let results = history.iter().filter(|message| message["role"] == "tool");
    let ids = results.clone().map(|message| &message["tool_call_id"]);
    assert!(
        calls.flatten().map(|call| &call["id"]).eq(ids),
        "{history:?}"
    );
    let outcome = |message: &Value| {
        let envelope: Value = serde_json::from_str(message["content"].as_str().unwrap()).unwrap();
        envelope["detail"]["kind"]
            .as_str()
            .unwrap_or("ok")
            .to_owned()
    };
    results.map(outcome).collect()
}
