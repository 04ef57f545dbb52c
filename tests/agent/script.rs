//! Steps for a scripted model, and tools that keep a log.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tooldef::store::Store;
use tooldef::testing::{ScriptedModel, Step};
use tooldef::{Context, Dispatcher, Media, Progress, Session, ToolError, tool, tools};

use crate::wire::Wire;

pub fn script(wire: Wire, steps: &[Step]) -> ScriptedModel {
    ScriptedModel::new(wire.provider(), steps.to_vec())
}

/// A reply with these calls, each an id, a name and its arguments.
pub fn calls(calls: &[(&str, &str, &str)]) -> Step {
    let add = |step: Step, &(id, name, arguments)| step.and_call(name, arguments).with_id(id);
    calls.iter().fold(Step::text(""), add)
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
