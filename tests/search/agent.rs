//! A model finds and calls a tool in the agent loop, in every provider's format.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tooldef::agent::{Agent, Ending, Verdict};
use tooldef::provider::{OpenAiChat, ToolChoice};
use tooldef::testing::{ScriptedModel, Step};
use tooldef::{tool, tools};

use crate::shop;
use crate::wire::WIRES;

#[tokio::test]
async fn the_list_stays_the_same_while_tools_are_found_called_and_approved() {
    let refund = json!({"name": "refund", "arguments": r#"{"order":7}"#}).to_string();
    let erase = json!({"name": "erase", "arguments": r#"{"order":7}"#}).to_string();
    for wire in WIRES {
        for provider in [wire.provider(), wire.strict()] {
            let replies = [
                Step::call("search_tools", r#"{"query":"pay back","limit":null}"#),
                Step::call("call_tool", &refund).and_call("call_tool", &erase),
                Step::text("Done."),
            ];
            let script = ScriptedModel::new(provider, replies);
            let agent = Agent::new(&script, shop::builder().build().unwrap());
            let session = shop::session();
            let (ending, _) = agent.ask(&session, "Undo order 7.").await.into_parts();
            let Ending::Suspended(suspended) = ending else {
                panic!("{wire:?}: {ending}");
            };
            let resumed = agent.resume(&session, &suspended, |pending| {
                assert_eq!(pending.tool(), "erase");
                Verdict::Approve
            });
            assert_eq!(resumed.await.unwrap().answer(), Some("Done."));
            assert_eq!(session.state().lines(), ["refund 7", "erase 7"], "{wire:?}");

            let requests = script.requests();
            let has = |round: usize, text| requests[round].to_string().contains(text);
            assert!(
                !has(0, "refund") && has(1, "Pay an order back.") && has(2, "refunded 7"),
                "{wire:?}"
            );
            let tools = |request: &Value| {
                request
                    .get("tools")
                    .or(request.get("toolConfig"))
                    .unwrap()
                    .clone()
            };
            assert!(
                requests
                    .iter()
                    .all(|request| tools(request) == tools(&requests[0]))
            );
        }
    }
}

fn script(steps: impl IntoIterator<Item = Step>) -> ScriptedModel {
    ScriptedModel::new(OpenAiChat::new(), steps)
}

#[tokio::test]
async fn a_forced_search_finds_tools_and_permits_no_call_of_one() {
    let refund = r#"{"name":"refund","arguments":{"order":7}}"#;
    let script = script([
        Step::call("search_tools", r#"{"query":"pay back"}"#),
        Step::call("call_tool", refund).and_call("refund", r#"{"order":7}"#),
        Step::call("call_tool", r#"{"name":"refund","arguments":{"order":8}}"#),
        Step::text("Done."),
    ]);
    let agent =
        Agent::new(&script, shop::builder().build().unwrap()).tool_choice(|round| match round {
            1 | 2 => ToolChoice::Tool("search_tools".into()),
            3 => ToolChoice::Tool("call_tool".into()),
            _ => ToolChoice::Auto,
        });
    let session = shop::session();
    assert_eq!(
        agent.ask(&session, "Undo it.").await.answer(),
        Some("Done.")
    );
    assert!(
        script.requests()[1]
            .to_string()
            .contains("Pay an order back.")
    );
    assert_eq!(session.state().lines(), ["refund 8"]);
}

#[tokio::test]
async fn events_name_the_found_tool_and_keep_its_secrets() {
    /// Unlock the till.
    #[tool]
    async fn unlock(#[arg(sensitive)] pin: &str) -> bool {
        pin.is_empty()
    }

    let script = script([
        Step::call(
            "call_tool",
            r#"{"name":"refund","arguments":"{\"order\":7}"}"#,
        )
        .and_call(
            "call_tool",
            r#"{"name":"unlock","arguments":{"pin":"hunter2"}}"#,
        )
        .and_call("call_tool", r#"{"name":"unlock","pin":"hunter2"}"#),
        Step::text("Done."),
    ]);
    let events = Arc::<Mutex<Vec<Value>>>::default();
    let seen = events.clone();
    let dispatcher = shop::builder().build().unwrap();
    let dispatcher = dispatcher
        .variant()
        .with(tools![unlock].deferred())
        .build()
        .unwrap();
    let agent = Agent::new(script, dispatcher)
        .on_event(move |event| seen.lock().unwrap().push(json!(event)));
    assert_eq!(
        agent.ask(&shop::session(), "Go.").await.answer(),
        Some("Done.")
    );

    let events = events.lock().unwrap();
    for kind in ["calling", "finished"] {
        let names = events
            .iter()
            .filter(|event| event["type"] == kind)
            .map(|event| &event["name"]);
        assert!(names.eq(["refund", "unlock", "call_tool"]), "{events:?}");
    }
    assert!(
        events
            .iter()
            .any(|event| event["arguments"] == r#"{"order":7}"#)
    );
    assert!(
        !json!(*events).to_string().contains("hunter2"),
        "{events:?}"
    );
}

#[tokio::test]
async fn a_found_read_does_not_excuse_a_call_that_keeps_failing() {
    let round = || Step::call("call_tool", r#"{"name":"refund","arguments":"{}"}"#);
    let read = || Step::call("call_tool", r#"{"name":"track"}"#);
    let agent = Agent::new(
        script([round(), read(), round()]),
        shop::builder().build().unwrap(),
    );
    let (ending, _) = agent
        .max_failures(2)
        .ask(&shop::session(), "Go.")
        .await
        .into_parts();
    assert!(
        matches!(&ending, Ending::RepeatedFailure { tool, .. } if tool == "refund"),
        "{ending}"
    );
}
