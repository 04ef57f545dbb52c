//! What `#[tool]` makes of a definition, seen through a dispatcher.

#![deny(warnings)]

mod arguments;
mod blocks;
mod descriptions;
mod examples;
mod flatten;
mod groups;
mod hygiene;
mod normal_forms;
mod options;
mod results;
mod state;
#[path = "../dispatch/subscriber.rs"]
mod subscriber;
mod values;

use std::sync::Arc;

use serde_json::Value;
use tooldef::store::MemoryStore;
use tooldef::{Dispatcher, Envelope, Registry, Session, ToolCall, ToolDefinition};

/// A dispatcher with one session.
struct Host<S = ()> {
    dispatcher: Dispatcher<S>,
    session: Session<S>,
}

impl Host {
    fn new(registry: Registry) -> Self {
        Self::with_state(registry, ())
    }
}

impl<S: Send + Sync + 'static> Host<S> {
    fn with_state(registry: Registry<S>, state: S) -> Self {
        let dispatcher = Dispatcher::builder(registry)
            .store(Arc::new(MemoryStore::new()))
            .build()
            .unwrap();
        let session = Session::new(state)
            .with_scope("tenant")
            .with_id("conversation");
        Self {
            dispatcher,
            session,
        }
    }

    async fn call(&self, name: &str, arguments: Value) -> Envelope {
        let call = ToolCall::new(name, arguments.to_string());
        self.dispatcher.dispatch(&self.session, call).await
    }

    /// The value of a call that must succeed.
    async fn value(&self, name: &str, arguments: Value) -> Value {
        let envelope = self.call(name, arguments).await;
        envelope
            .value()
            .unwrap_or_else(|| panic!("{envelope:?}"))
            .clone()
    }

    fn definition(&self, name: &str) -> ToolDefinition {
        let definitions = self.dispatcher.definitions(&self.session);
        definitions
            .iter()
            .find(|tool| tool.name() == name)
            .unwrap()
            .clone()
    }

    fn names(&self) -> Vec<String> {
        let definitions = self.dispatcher.definitions(&self.session);
        definitions
            .iter()
            .map(|tool| tool.name().to_owned())
            .collect()
    }

    /// The schema of each of a tool's arguments.
    fn properties(&self, name: &str) -> Value {
        self.definition(name).input_schema()["properties"].clone()
    }
}

/// Why `build()` refuses a registry.
fn build_error(registry: Registry) -> String {
    Dispatcher::builder(registry)
        .store(Arc::new(MemoryStore::new()))
        .build()
        .unwrap_err()
        .to_string()
}
