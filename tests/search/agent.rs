//! A model finds and calls a tool in the agent loop, in every provider's format.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tooldef::agent::{Agent, Ending, Model, Verdict};
use tooldef::provider::{Prompt, Provider, ToolChoice, Turn};
use tooldef::{tool, tools};

use crate::shop;
use crate::wire::{Said, WIRES};

/// Gives its replies in turn, and keeps the body of each request.
struct Script {
    provider: Box<dyn Provider>,
    replies: Vec<String>,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Model for Script {
    type Error = Infallible;

    fn provider(&self) -> &dyn Provider {
        &*self.provider
    }

    async fn ask(
        &self,
        prompt: Prompt<'_>,
        _: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Turn, Infallible> {
        let mut requests = self.requests.lock().unwrap();
        let reply = &self.replies[requests.len()];
        requests.push(self.provider.request(prompt).unwrap());
        Ok(self.provider.read(reply.as_bytes()).unwrap())
    }
}

#[tokio::test]
async fn the_list_stays_the_same_while_tools_are_found_called_and_approved() {
    let refund = json!({"name": "refund", "arguments": r#"{"order":7}"#}).to_string();
    let erase = json!({"name": "erase", "arguments": r#"{"order":7}"#}).to_string();
    for wire in WIRES {
        for provider in [wire.provider(), wire.strict()] {
            let replies = [
                Said::calls(&[("1", "search_tools", r#"{"query":"pay back","limit":null}"#)]),
                Said::calls(&[("2", "call_tool", &refund), ("3", "call_tool", &erase)]),
                Said::text("Done."),
            ]
            .map(|said| wire.whole(said));
            let requests = Arc::<Mutex<Vec<Value>>>::default();
            let script = Script {
                provider,
                replies: replies.into(),
                requests: requests.clone(),
            };
            let agent = Agent::new(script, shop::builder().build().unwrap());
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

            let requests = requests.lock().unwrap();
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

fn script<const N: usize>(replies: [Said; N]) -> Script {
    let wire = WIRES[0];
    Script {
        provider: wire.provider(),
        replies: replies.map(|said| wire.whole(said)).into(),
        requests: Arc::default(),
    }
}

#[tokio::test]
async fn a_forced_search_finds_tools_and_permits_no_call_of_one() {
    let refund = r#"{"name":"refund","arguments":{"order":7}}"#;
    let script = script([
        Said::calls(&[("1", "search_tools", r#"{"query":"pay back"}"#)]),
        Said::calls(&[
            ("2", "call_tool", refund),
            ("3", "refund", r#"{"order":7}"#),
        ]),
        Said::calls(&[(
            "4",
            "call_tool",
            r#"{"name":"refund","arguments":{"order":8}}"#,
        )]),
        Said::text("Done."),
    ]);
    let requests = script.requests.clone();
    let agent =
        Agent::new(script, shop::builder().build().unwrap()).tool_choice(|round| match round {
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
        requests.lock().unwrap()[1]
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
        Said::calls(&[
            (
                "1",
                "call_tool",
                r#"{"name":"refund","arguments":"{\"order\":7}"}"#,
            ),
            (
                "2",
                "call_tool",
                r#"{"name":"unlock","arguments":{"pin":"hunter2"}}"#,
            ),
            ("3", "call_tool", r#"{"name":"unlock","pin":"hunter2"}"#),
        ]),
        Said::text("Done."),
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
    for kind in ["calling", "answered"] {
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
    let round = || Said::calls(&[("1", "call_tool", r#"{"name":"refund","arguments":"{}"}"#)]);
    let read = || Said::calls(&[("2", "call_tool", r#"{"name":"track"}"#)]);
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
