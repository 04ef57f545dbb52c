//! A model is shown properties as they were declared, and nothing that it does not need.

#![expect(dead_code, unused_variables, reason = "only the schemas are looked at")]

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tooldef::manifest::Manifest;
use tooldef::provider::{
    Anthropic, Bedrock, Gemini, Ollama, OpenAiChat, OpenAiResponses, Prompt, Provider, React,
    request_json,
};
use tooldef::{Dispatcher, Session, ToolCall, tool, tools};

use crate::wire::{Said, WIRES};

// The names count down, so that sorting would reverse them.
#[derive(Deserialize, JsonSchema)]
struct Nested {
    #[serde(skip_serializing_if = "Option::is_none")]
    n8: Option<u8>,
    n7: u8,
    #[serde(default)]
    n6: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "n5")]
enum Tagged {
    Only { n4: Option<u8>, n3: u8 },
}

#[derive(Deserialize, JsonSchema)]
struct Flat {
    n2: Option<u8>,
    n1: u8,
}

/// Count down.
#[tool]
fn count(n9: Vec<Nested>, m: Option<Tagged>, #[arg(flatten)] flat: Flat, n0: u8) {}

#[track_caller]
fn assert_counts_down(text: &str) {
    let text = text.replace('\\', "");
    let places = (0..10)
        .rev()
        .map(|n| text.find(&format!(r#""n{n}":"#)).unwrap());
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn properties_keep_their_order_in_every_format() {
    let dispatcher = Dispatcher::builder(tools![count]).build().unwrap();
    let tools = dispatcher.definitions(&Session::new(()));
    assert_counts_down(&serde_json::to_string(&tools).unwrap());
    let providers: [&dyn Provider; 9] = [
        &OpenAiChat::new(),
        &OpenAiChat::new().strict(),
        &OpenAiResponses::new().strict(),
        &Anthropic::new(),
        &Anthropic::new().strict(),
        &Bedrock::new(),
        &Gemini::new(),
        &Ollama::new(),
        &React::new(OpenAiChat::new()),
    ];
    for provider in providers {
        let request = provider.request(Prompt::new(&[provider.user("Go.")], &tools));
        assert_counts_down(&request_json(&request.unwrap(), &tools));
    }
}

#[tokio::test]
async fn the_ends_of_wide_numbers_are_enforced_and_not_shown() {
    /// Read a log.
    #[tool(read_only)]
    fn read(offset: i64, lines: Vec<usize>, share: f32) {}

    let dispatcher = Dispatcher::builder(tools![read]).build().unwrap();
    let session = Session::new(());
    assert_eq!(
        dispatcher.definitions(&session)[0].input_schema()["properties"],
        json!({
            "offset": {"type": "integer"},
            "lines": {"type": "array", "items": {"type": "integer", "minimum": 0}},
            "share": {"type": "number"},
        })
    );
    let too_large = json!({"offset": u64::MAX, "lines": [], "share": 1e39});
    let answer = dispatcher
        .dispatch(&session, ToolCall::new("read", too_large))
        .await;
    assert_eq!(answer.violations().len(), 2, "{answer}");
    // A manifest goes on recording them, so one from an earlier release still matches.
    assert!(
        Manifest::of(&dispatcher)
            .to_string()
            .contains(&i64::MAX.to_string())
    );
}

#[test]
fn a_call_goes_back_with_its_arguments_in_their_declared_order() {
    let dispatcher = Dispatcher::builder(tools![count]).build().unwrap();
    let tools = dispatcher.definitions(&Session::new(()));
    let arguments = r#"{"n9":[{"n8":8,"n7":7}],"n2":2,"n1":1,"n0":0}"#;
    for wire in WIRES {
        let provider = wire.provider();
        let reply = wire.whole(Said::calls(&[("a", "count", arguments)]));
        let turn = provider.read(reply.as_bytes()).unwrap();
        let request = provider.request(Prompt::new(turn.messages(), &tools));
        let text = request_json(&request.unwrap(), &tools).replace('\\', "");
        assert!(text.contains(arguments), "{wire:?}: {text}");
    }
}
