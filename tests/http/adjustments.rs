//! Refusals that name their cure.

use axum::response::Response;
use serde_json::{Value, json};
use tooldef::agent::Model;
use tooldef::http::{Client, Error};
use tooldef::provider::{Anthropic, OpenAiChat, Prompt, ToolChoice, Turn};
use tooldef::{Dispatcher, Session, tool, tools};

use crate::server::{Server, ask, client, reply};
use crate::wire::{Said, Wire};

fn refusal(message: &str) -> Response {
    reply(400, json!({"error": {"message": message}}).to_string())
}

fn hello(wire: Wire) -> Response {
    reply(200, wire.whole(Said::text("Hello.")))
}

async fn send(client: &Client, history: &[Value]) -> Result<Turn, Error> {
    client.ask(Prompt::new(history, &[]), &mut |_| {}).await
}

#[tokio::test]
async fn a_compatible_server_gets_the_spellings_that_it_takes() {
    let stream = || reply(200, Wire::Chat.streamed(Said::text("Hello.")));
    let server = Server::start([
        refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        refusal("Extra inputs are not permitted: stream_options"),
        stream(),
        stream(),
        refusal("max_completion_tokens is too large"),
    ])
    .await;
    let chat = client(OpenAiChat::new(), &server.url).streamed().retries(0);
    let chat = chat.max_tokens(9).build().unwrap();
    for _ in 0..2 {
        send(&chat, &[]).await.unwrap();
    }
    assert_eq!(send(&chat, &[]).await.unwrap_err().attempts(), 1);

    let asked = server.asked();
    assert_eq!(asked[0].body["max_tokens"], 9);
    assert_eq!(asked[0].body.get("max_completion_tokens"), None);
    let learnt = json!({"model": "m", "messages": [], "stream": true, "max_completion_tokens": 9});
    assert_eq!([&asked[2].body, &asked[3].body], [&learnt; 2]);
}

#[tokio::test]
async fn a_setting_of_the_users_is_never_adjusted() {
    let server = Server::start([refusal("Use 'max_completion_tokens'.")]).await;
    let error = ask(client(OpenAiChat::new(), &server.url).setting("max_tokens", 9)).await;
    assert_eq!(error.unwrap_err().attempts(), 1);
}

#[tokio::test]
async fn thinking_that_is_bound_to_other_tools_does_not_end_the_conversation() {
    let stale = || refusal("Invalid `signature`. The block is bound to a different conversation.");
    let text = json!({"type": "text", "text": "Hi."});
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "S"});
    let history = [json!({"role": "assistant", "content": [thinking, text]})];
    let good = || hello(Wire::Anthropic);
    let server = Server::start([stale(), good(), good(), stale(), good()]).await;

    let adaptive = client(Anthropic::new(), &server.url).header("anthropic-beta", "other");
    let adaptive = adaptive.build().unwrap();
    for _ in 0..2 {
        send(&adaptive, &history).await.unwrap();
    }
    let budget = json!({"type": "enabled", "budget_tokens": 30_000});
    let budgeted = client(Anthropic::new(), &server.url).setting("thinking", budget);
    send(&budgeted.build().unwrap(), &history).await.unwrap();

    let asked = server.asked();
    for asked in &asked[1..3] {
        let binding = json!({"prefix_mismatch_behavior": "drop_block"});
        assert_eq!(
            asked.body["thinking"],
            json!({"type": "adaptive", "block_binding": binding})
        );
        assert_eq!(
            asked.headers["anthropic-beta"],
            "other,thinking-binding-controls-2026-08-01"
        );
    }
    assert_eq!(asked[4].body["messages"][0]["content"], json!([text]));
    assert_eq!(asked[4].body["max_tokens"], 34_096);
}

#[tokio::test]
async fn a_model_that_cannot_be_forced_is_asked_without_the_choice() {
    /// Check the line.
    #[tool]
    fn ping() {}

    let tools = Dispatcher::builder(tools![ping]).build().unwrap();
    let tools = tools.definitions(&Session::new(()));
    let good = || hello(Wire::Anthropic);
    let server = Server::start([
        refusal("tool_choice: `any` is not supported"),
        good(),
        good(),
    ])
    .await;
    let client = client(Anthropic::new(), &server.url).build().unwrap();
    for choice in [ToolChoice::Required, ToolChoice::None] {
        let prompt = Prompt::new(&[], &tools).with_tool_choice(&choice);
        client.ask(prompt, &mut |_| {}).await.unwrap();
    }
    let stated = server
        .asked()
        .into_iter()
        .map(|it| it.body["tool_choice"]["type"].clone());
    assert_eq!(stated.collect::<Value>(), json!(["any", null, "none"]));
}
