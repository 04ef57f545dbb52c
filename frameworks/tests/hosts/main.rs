//! Runs each program inside its real framework, against a mock model.

mod model;

use std::sync::Arc;

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::types::chat::{ChatCompletionRequestUserMessage, CreateChatCompletionRequestArgs};
use rig_agent::AgentBuilder;
use serde_json::Value;
use tooldef::store::MemoryStore;
use tooldef::{Dispatcher, Session};
use tooldef_frameworks::shop::{self, Shop};
use tooldef_frameworks::{with_async_openai, with_rig};

use model::{Call, Model, call};

#[derive(Clone, Copy, Debug)]
enum Host {
    Rig,
    AsyncOpenAi,
}

const HOSTS: [Host; 2] = [Host::Rig, Host::AsyncOpenAi];

async fn rig_agent(url: &str, dispatcher: &Dispatcher<Shop>, session: &Session<Shop>) {
    let client = rig_core::providers::openai::OpenAIConfig::new("key").with_base_url(url).client();
    let tools = with_rig::tools(dispatcher, session).unwrap();
    let agent = AgentBuilder::new(client.chat("mock")).default_max_turns(10).dynamic_tools(tools).build();
    agent.prompt("Go.").await.unwrap();
}

async fn async_openai_loop(url: &str, dispatcher: &Dispatcher<Shop>, session: &Session<Shop>) {
    let client = Client::with_config(OpenAIConfig::new().with_api_key("key").with_api_base(url));
    let mut messages = vec![ChatCompletionRequestUserMessage::from("Go.").into()];
    loop {
        let request = CreateChatCompletionRequestArgs::default()
            .model("mock")
            .messages(messages.clone())
            .tools(with_async_openai::tools(dispatcher, session).unwrap())
            .build();
        let reply = client.chat().create(request.unwrap()).await.unwrap();
        if reply.choices[0].message.tool_calls.is_none() {
            return;
        }
        messages.extend(with_async_openai::answer(dispatcher, session, &reply).await.unwrap());
    }
}

/// The envelopes that reached the model, and how many bodies ran.
async fn converse(host: Host, script: &[Call]) -> (Vec<Value>, u32) {
    let model = Model::start(script).await;
    let dispatcher = shop::dispatcher(Arc::new(MemoryStore::new())).unwrap();
    let session = Session::new(Shop::default()).with_scope("shop").with_id("conversation");
    match host {
        Host::Rig => rig_agent(&model.url, &dispatcher, &session).await,
        Host::AsyncOpenAi => async_openai_loop(&model.url, &dispatcher, &session).await,
    }
    let requests = model.requests();
    assert_eq!(requests.len(), script.len() + 1, "{host:?}");
    let mut offered = requests[0]["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    let refund = offered.find(|tool| tool["name"] == "refund").unwrap();
    assert_eq!(refund["parameters"]["properties"]["cents"]["maximum"], 10_000, "{host:?}");

    let envelope = |request: &Value| {
        let result = request["messages"].as_array().unwrap().last().unwrap();
        assert_eq!(result["role"], "tool", "{host:?}");
        serde_json::from_str(result["content"].as_str().unwrap()).unwrap()
    };
    (requests[1..].iter().map(envelope).collect(), session.state().runs())
}

#[tokio::test]
async fn a_call_that_breaks_the_schema_is_refused_and_explained() {
    for host in HOSTS {
        let (answers, runs) = converse(host, &[call("a", "refund", r#"{"order":"A1","cents":99999}"#)]).await;
        assert_eq!(answers[0]["detail"]["kind"], "invalid_arguments", "{host:?}");
        assert!(answers[0]["error"].as_str().unwrap().contains("/cents"), "{host:?}");
        assert_eq!(runs, 0, "{host:?}");
    }
}

#[tokio::test]
async fn a_keyed_call_that_is_sent_twice_runs_once() {
    let arguments = r#"{"order":"A1","cents":500}"#;
    for host in HOSTS {
        let (answers, runs) = converse(host, &[call("a", "refund", arguments), call("b", "refund", arguments)]).await;
        assert_eq!(answers[0]["value"], "refund 1: 500 cents for A1", "{host:?}");
        assert_eq!(answers[1]["value"], answers[0]["value"], "{host:?}");
        assert!(answers[1]["detail"]["note"].is_string(), "{host:?}");
        assert_eq!(runs, 1, "{host:?}");
    }
}

#[tokio::test]
async fn a_bare_key_runs_once_in_a_conversation() {
    for host in HOSTS {
        let (_, runs) = converse(host, &[call("a", "remind", "{}"), call("b", "remind", "{}")]).await;
        assert_eq!(runs, 1, "{host:?}");
    }
}

#[tokio::test]
async fn only_an_approved_call_runs() {
    let script = [call("a", "close", r#"{"account":"owner"}"#), call("b", "close", r#"{"account":"guest"}"#)];
    for host in HOSTS {
        let (answers, runs) = converse(host, &script).await;
        assert_eq!(answers[0]["detail"]["kind"], "denied", "{host:?}");
        assert_eq!(answers[1]["value"], "closed guest", "{host:?}");
        assert_eq!(runs, 1, "{host:?}");
    }
}

/// The manual's table of what each host weakens rests on these.
#[tokio::test]
async fn rig_hides_what_async_openai_passes_on() {
    let repeated_key = [call("a", "refund", r#"{"order":"A1","cents":1,"cents":2}"#)];
    assert_eq!(converse(Host::AsyncOpenAi, &repeated_key).await.1, 0);
    assert_eq!(converse(Host::Rig, &repeated_key).await.0[0]["value"], "refund 1: 2 cents for A1");

    let cut_off = [Call { finish_reason: "length", ..call("a", "remind", "{}") }];
    assert_eq!(converse(Host::AsyncOpenAi, &cut_off).await.1, 0);
    assert_eq!(converse(Host::Rig, &cut_off).await.1, 1);
}

#[test]
fn the_manual_quotes_the_programs_as_they_are() {
    let page = include_str!("../../../docs/adopting.md");
    for source in [include_str!("../../src/with_rig.rs"), include_str!("../../src/with_async_openai.rs")] {
        let (_, program) = source.split_once("use crate::shop::Shop;\n\n").unwrap();
        assert!(page.contains(program), "docs/adopting.md should hold:\n{program}");
    }
}
