//! The agent follows the rules for keys.

use std::sync::Arc;

use serde_json::Value;
use tooldef::agent::{Agent, Ending};
use tooldef::provider::{OpenAiChat, React};
use tooldef::store::MemoryStore;
use tooldef::testing::{ScriptedModel, Step};
use tooldef::{Dispatcher, Session, tool, tools};

use crate::script::{Log, outcomes, script, session};
use crate::wire::{WIRES, Wire};

/// Ship an order.
#[tool(idempotency_key = "ship:{order}")]
async fn ship(#[state] log: &Log, order: u8) {
    log.add(format!("ship {order}"));
}

/// Print an order's label.
#[tool(idempotency_key)]
async fn label(#[state] log: &Log, order: u8) {
    log.add(format!("label {order}"));
}

fn warehouse() -> Dispatcher<Log> {
    let builder = Dispatcher::builder(tools![ship, label]);
    builder.store(Arc::new(MemoryStore::new())).build().unwrap()
}

const ORDER: &str = r#"{"order":7}"#;

#[tokio::test]
async fn the_model_reads_that_a_replay_is_one_in_every_format() {
    let mut providers = Vec::from(WIRES.map(Wire::provider));
    providers.push(Box::new(React::new(OpenAiChat::new())));
    for provider in providers {
        let both = Step::call("ship", ORDER).and_call("label", ORDER);
        let model = ScriptedModel::new(provider, [both.clone(), both, Step::text("Done.")]);
        let session = session().with_scope("shop");
        let _ = Agent::new(&model, warehouse()).ask(&session, "Go.").await;
        let notes = |request: &Value| {
            request
                .to_string()
                .matches("Nothing was done again")
                .count()
        };
        assert_eq!(
            Vec::from_iter(model.requests().iter().map(notes)),
            [0, 0, 2]
        );
        assert_eq!(session.state().lines(), ["ship 7", "label 7"]);
    }
}

#[tokio::test]
async fn a_session_that_lacks_what_a_key_needs_runs_nothing() {
    let bare = || Session::new(Log::default());
    for (tool, session) in [
        ("ship", bare().with_id("conversation")),
        ("ship", bare().with_scope("")),
        ("label", bare().with_scope("shop")),
        ("label", bare().with_id("")),
    ] {
        let model = script(Wire::Chat, &vec![Step::call(tool, ORDER); 3]);
        let run = Agent::new(model, warehouse()).ask(&session, "Go.").await;
        assert!(matches!(run.ending(), Ending::RepeatedFailure { .. }));
        assert_eq!(outcomes(run.history()), ["internal"; 3]);
        assert!(session.state().lines().is_empty());
    }
}
