use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tooldef::agent::Agent;
use tooldef::testing::Step;
use tooldef::{Dispatcher, tool, tools};

use crate::script::{Log, calls, dispatcher, script, session};
use crate::wire::Wire;

/// The events of a run with these steps, as a browser would get them.
async fn events(tools: Dispatcher<Log>, steps: &[Step]) -> Vec<Value> {
    let events = Arc::new(Mutex::new(Vec::new()));
    let log = events.clone();
    let model = script(Wire::Chat, steps);
    let agent = Agent::new(model, tools).on_event(move |event| {
        log.lock()
            .unwrap()
            .push(serde_json::to_value(event).unwrap());
    });
    let _ = agent.ask(&session(), "Go.").await;
    events.lock().unwrap().clone()
}

/// Wait.
#[tool(read_only)]
async fn wait(seconds: u64) -> u64 {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
    seconds
}

#[tokio::test(start_paused = true)]
async fn each_call_is_reported_as_it_ends() {
    let tools = Dispatcher::builder(tools![wait]).build().unwrap();
    let first = [
        ("a", "wait", r#"{"seconds":2}"#),
        ("b", "wait", r#"{"seconds":1}"#),
    ];
    let ended = |kind, index, value| {
        let envelope = json!({"ok": true, "value": value, "error": null, "detail": null});
        json!({"type": kind, "index": index, "name": "wait", "envelope": envelope})
    };
    let expected = [
        json!({"type": "asking", "round": 1}),
        json!({"type": "replied", "text": "", "calls": 2, "stop_reason": "stop", "usage": null}),
        json!({"type": "calling", "index": 0, "id": "a", "name": "wait", "arguments": first[0].2}),
        json!({"type": "calling", "index": 1, "id": "b", "name": "wait", "arguments": first[1].2}),
        ended("finished", 1, 1),
        ended("finished", 0, 2),
        json!({"type": "asking", "round": 2}),
        json!({"type": "text", "text": "Done."}),
    ];
    assert_eq!(
        events(tools, &[calls(&first), Step::text("Done.")]).await[..8],
        expected
    );
}

#[tokio::test]
async fn a_browser_gets_no_secret_and_no_means_to_approve() {
    /// Unlock the door.
    #[tool]
    fn unlock(#[arg(sensitive)] pin: &str) -> bool {
        pin.is_empty()
    }

    let tools = Dispatcher::builder(tools![unlock]).build().unwrap();
    let first = [
        ("a", "unlock", r#"{"pin":"s3cret"}"#),
        ("b", "unlok", r#"{"pin":"s3cret"}"#),
    ];
    let shown = json!(events(tools, &[calls(&first), Step::text("Done.")]).await).to_string();
    assert!(
        shown.contains("unlok") && !shown.contains("s3cret"),
        "{shown}"
    );

    let shown =
        json!(events(dispatcher(), &[Step::call("pay", r#"{"to":"x"}"#)]).await).to_string();
    assert!(
        shown.contains("approval_required") && !shown.contains("token"),
        "{shown}"
    );
}
