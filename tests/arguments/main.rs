//! From a call's argument text to the values that a body receives.

/// A [`Harness`] whose tool `echo` takes a `v` of this type and these `#[arg]` options, and returns it.
macro_rules! typed {
    ($kind:ty $(, $($option:tt)+)?) => {{
        /// Return the argument.
        #[tooldef::tool(read_only, inline)]
        fn echo($(#[arg($($option)+)])? v: $kind) -> serde_json::Value {
            serde_json::json!({ "v": v })
        }
        $crate::Harness::new(tooldef::tools![echo])
    }};
}

mod costly;
mod decoding;
mod dialects;
mod explaining;
mod forms;
mod growth;
mod losses;
mod money;
mod normalising;
mod parsing;
mod properties;
mod secrets;
mod spellings;

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use tooldef::store::MemoryStore;
use tooldef::{Dispatcher, DynamicTool, Registry, Session, ToolCall, ToolError};

/// A dispatcher that is called without `async`, and answers with the envelope's JSON.
struct Harness {
    dispatcher: Dispatcher<()>,
    runtime: tokio::runtime::Runtime,
}

impl Harness {
    fn new(registry: Registry<()>) -> Self {
        let builder = Dispatcher::builder(registry).store(Arc::new(MemoryStore::new()));
        Self::of(builder.build().unwrap())
    }

    fn of(dispatcher: Dispatcher<()>) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        Self {
            dispatcher,
            runtime,
        }
    }

    /// The tool `echo`, whose one argument `v` has this schema.
    fn echo(schema: Value) -> Self {
        Self::new(echo(wrapped(schema)))
    }

    fn dispatch(&self, call: ToolCall) -> Value {
        let session = Session::new(())
            .with_scope("tenant")
            .with_id("conversation");
        let envelope = self
            .runtime
            .block_on(self.dispatcher.dispatch(&session, call));
        serde_json::to_value(envelope).unwrap()
    }

    fn call(&self, tool: &str, arguments: &str) -> Value {
        self.dispatch(ToolCall::new(tool, arguments))
    }

    /// Calls `echo` with this text as `v`.
    fn send(&self, v: &str) -> Value {
        self.call("echo", &format!(r#"{{"v":{v}}}"#))
    }

    /// What `echo` receives as `v`, as text, so that `7` and `7.0` differ.
    #[track_caller]
    fn received(&self, v: &str) -> String {
        value(&self.send(v))["v"].to_string()
    }
}

fn echo(schema: Value) -> Registry<()> {
    let body = |arguments: Value| async { Ok::<_, ToolError>(arguments) };
    Registry::new().with(DynamicTool::new(
        "echo",
        "Return the arguments.",
        schema,
        body,
    ))
}

/// Moves `$defs` and `$schema` up to the root.
fn wrapped(mut schema: Value) -> Value {
    let mut root = json!({ "type": "object" });
    for keyword in ["$defs", "$schema"] {
        if let Some(value) = schema
            .as_object_mut()
            .and_then(|schema| schema.remove(keyword))
        {
            root[keyword] = value;
        }
    }
    root["properties"] = json!({ "v": schema });
    root
}

fn pick<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

/// A closed object that requires all its properties.
fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

#[track_caller]
fn value(envelope: &Value) -> &Value {
    assert_eq!(envelope["ok"], true, "{envelope}");
    &envelope["value"]
}

#[track_caller]
fn error<'a>(envelope: &'a Value, kind: &str) -> &'a str {
    assert_eq!(envelope["detail"]["kind"], kind, "{envelope}");
    envelope["error"].as_str().unwrap()
}

#[track_caller]
fn says(envelope: &Value, kind: &str, words: &str) {
    let error = error(envelope, kind);
    assert!(error.contains(words), "no {words:?} in {error:?}");
}

/// The sorted paths of the violations.
#[track_caller]
fn paths(envelope: &Value) -> Vec<&str> {
    error(envelope, "invalid_arguments");
    let violations = envelope["detail"]["violations"].as_array().unwrap();
    let mut paths: Vec<_> = violations
        .iter()
        .map(|fault| fault["path"].as_str().unwrap())
        .collect();
    paths.sort_unstable();
    paths
}

/// What the only violation says is wanted.
#[track_caller]
fn expected(envelope: &Value) -> &str {
    assert_eq!(paths(envelope).len(), 1, "{envelope}");
    envelope["detail"]["violations"][0]["expected"]
        .as_str()
        .unwrap()
}
